//! The `sybra` command.

fn main() -> std::process::ExitCode {
    sybra_cli::main(std::env::args_os().collect())
}
