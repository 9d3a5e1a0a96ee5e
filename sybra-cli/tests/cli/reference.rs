//! `docs/cli.md` ends with a reference that is made from the definitions of the commands.

use std::fmt::Write;

use clap::{Arg, Command};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cli.md");
const MARKER: &str = "<!-- The rest is generated: SYBRA_BLESS=1 cargo test --workspace --all-features --test cli reference -->\n";

#[test]
fn the_reference_is_up_to_date() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let mut expected = format!(
        "{}{MARKER}\n## Commands\n\n| Command | Does |\n|---|---|\n",
        page.split(MARKER).next().unwrap()
    );
    let mut root = sybra_cli::command();
    root.build();
    for command in listed(&root) {
        let name = command.get_name();
        writeln!(expected, "| [`{name}`](#sybra-{name}) | {} |", command.get_about().unwrap())
            .unwrap();
    }
    listed(&root).for_each(|command| describe(command, &mut expected));
    if std::env::var_os("SYBRA_BLESS").is_some() {
        std::fs::write(PAGE, &expected).unwrap();
    }
    assert!(std::fs::read_to_string(PAGE).unwrap() == expected, "docs/cli.md is stale. {MARKER}");
}

fn listed(parent: &Command) -> impl Iterator<Item = &Command> {
    parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set() && command.get_name() != "help")
}

fn describe(command: &Command, page: &mut String) {
    let usage = command.clone().render_usage().to_string();
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let about = format!("{}.", about.replacen("\n\n", ".\n\n", 1).trim_end_matches('.'));
    let (name, usage) = (command.get_bin_name().unwrap(), usage.trim_start_matches("Usage: "));
    write!(page, "\n### {name}\n\n    {usage}\n\n{about}\n").unwrap();
    let own = command
        .get_arguments()
        .filter(|arg| !arg.is_global_set() && !arg.is_hide_set() && arg.get_id() != "help");
    let rows: String = own.map(row).collect();
    if !rows.is_empty() {
        write!(page, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    listed(command).for_each(|command| describe(command, page));
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let mut help = arg.get_help().unwrap_or_else(|| panic!("{arg} has no help")).to_string();
    if arg.get_action().takes_values() {
        let values: Vec<_> =
            arg.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
        if !values.is_empty() {
            write!(help, " [one of: {}]", values.join(", ")).unwrap();
        }
        for default in arg.get_default_values() {
            write!(help, " [default: {}]", default.display()).unwrap();
        }
    }
    format!("| `{short}{}` | {} |\n", arg.to_string().replace('|', "\\|"), help.replace('|', "\\|"))
}
