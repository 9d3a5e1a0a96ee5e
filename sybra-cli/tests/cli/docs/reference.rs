//! `docs/cli.md` ends with a reference that is made from the definitions of the commands.

use std::fmt::Write;

use clap::{Arg, Command};

use super::{BLESS, assert_current, listed, read};

#[test]
fn the_generated_reference_is_up_to_date() {
    let (page, marker) = (read("docs/cli.md"), format!("<!-- The rest is generated: {BLESS} -->"));
    let mut expected = format!(
        "{}{marker}\n\n## Commands\n\n| Command | Does |\n|---|---|\n",
        page.split(&marker).next().unwrap()
    );
    let mut root = sybra_cli::command();
    root.build();
    for command in listed(&root) {
        let name = command.get_name();
        writeln!(expected, "| [`{name}`](#sybra-{name}) | {} |", command.get_about().unwrap())
            .unwrap();
    }
    listed(&root).for_each(|command| describe(command, &mut expected));
    assert_current("docs/cli.md", &expected);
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
