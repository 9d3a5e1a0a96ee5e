//! The `sybra-cli` command, which is `sybra task`.

fn main() -> std::process::ExitCode {
    let mut args = std::env::args_os();
    sybra_cli::main(args.next().into_iter().chain(["task".into()]).chain(args).collect())
}
