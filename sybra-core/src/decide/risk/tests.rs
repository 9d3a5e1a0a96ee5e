//! The table of commands, the limits, and properties over generated commands.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::*;

pub(in crate::decide) fn scope() -> Scope {
    Scope {
        tree: "/srv/tree".into(),
        scratch: vec!["/tmp".into()],
        protected_branches: vec!["release".into()],
        settings: vec![".sybra".into(), ".agent.json".into()],
    }
}

pub(in crate::decide) fn call(tool: &str, action: Action) -> ToolCall {
    ToolCall::new("1", tool, Value::Null, action)
}

pub(in crate::decide) fn exec(command: &str) -> Action {
    Action::Exec { command: command.into(), dir: "/srv/tree".into() }
}

pub(in crate::decide) fn read(paths: &[&str]) -> Action {
    Action::Read { paths: paths.iter().map(Into::into).collect() }
}

pub(in crate::decide) fn edit(paths: &[&str]) -> Action {
    Action::Edit { paths: paths.iter().map(Into::into).collect() }
}

fn check(command: &str) -> Assessment {
    assess(&call("Bash", exec(command)), &scope())
}

/// Each command of the table, after its section's name.
fn table() -> Vec<(&'static str, String)> {
    let mut section = "";
    let mut rows = Vec::new();
    for line in include_str!("commands.txt").lines() {
        match line {
            "[green]" | "[yellow]" | "[red]" | "[refused]" => {
                section = line.trim_matches(['[', ']'])
            }
            _ if line.is_empty() || line.starts_with('#') => {}
            _ => rows.push((section, line.replace('⏎', "\n").replace('⇥', "\t"))),
        }
    }
    rows
}

#[test]
fn every_command_in_the_table_has_its_class() {
    let table = table();
    assert!(table.len() >= 300);
    let wrong: Vec<String> = table
        .iter()
        .filter_map(|(expected, command)| {
            let found = check(command);
            let class = match (found.risk, &found.refusal) {
                (Risk::Red, Some(_)) => "refused",
                (risk, _) => risk.as_str(),
            };
            (class != *expected).then(|| format!("{command:?} is not {expected}: {found:?}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_reason_names_the_worst_part() {
    for (command, reason) in [
        ("ls", "only reads inside the tree"),
        ("ls; touch x; curl example.com", "`curl` reaches the network"),
        ("timeout 5 cargo test", "`cargo` may do more than read"),
        ("tail -f log", "`tail -f` may do more than read"),
        ("cat ../x", "`../x` is outside the tree"),
        ("cat '/a\nb'", "`/a…b` is outside the tree"),
        ("git push origin HEAD:release", "`git push` publishes commits"),
        ("ls )", "the command cannot be checked: it is not valid shell"),
    ] {
        assert_eq!(check(command).reason, reason);
    }
    assert!(check(&format!("cat /{}", "é".repeat(5000))).reason.chars().count() < 100);
    assert!(check("git push origin HEAD:release").refusal.unwrap().contains("`release`"));
}

#[test]
fn other_actions_go_by_their_paths() {
    let in_dir = |dir: &str| Action::Exec { command: "cat ../a".into(), dir: dir.into() };
    for (action, risk) in [
        (read(&[]), Risk::Green),
        (read(&["src/a.rs", "/srv/tree/.git/HEAD"]), Risk::Green),
        (read(&["/tmp/a"]), Risk::Yellow),
        (read(&["a", "../b"]), Risk::Red),
        (read(&["~/a"]), Risk::Red),
        (edit(&[]), Risk::Yellow),
        (edit(&["src/a.rs", "/tmp/a"]), Risk::Yellow),
        (edit(&["a", "/etc/a"]), Risk::Red),
        (edit(&["src/../.git/config"]), Risk::Red),
        (edit(&["/srv/tree/.sybra/config.yaml"]), Risk::Red),
        (in_dir("sub"), Risk::Green),
        (in_dir("/tmp/sub"), Risk::Yellow),
        (in_dir("/etc/sub"), Risk::Red),
        (Action::Fetch { url: "https://example.com".into() }, Risk::Red),
        (Action::Internal, Risk::Green),
        (Action::Other, Risk::Yellow),
    ] {
        assert_eq!(assess(&call("Tool", action.clone()), &scope()).risk, risk, "{action:?}");
    }
}

#[test]
fn a_tree_in_the_temp_folder_still_has_an_outside() {
    let scope = Scope { tree: "/tmp/state/trees/a".into(), ..scope() };
    let risk = |path| assess(&call("Read", read(&[path])), &scope).risk;
    assert_eq!(["x", "/tmp/x", "../b/x"].map(risk), [Risk::Green, Risk::Yellow, Risk::Red]);
}

#[test]
fn control_characters_and_empty_commands_are_not_green() {
    for command in ["", " \n", "# ls", "ls\rtouch x", "echo \u{1b}[2K", "ls\0"] {
        assert_ne!(check(command).risk, Risk::Green, "{command:?}");
    }
}

#[test]
fn long_but_ordinary_commands_are_read_to_the_end() {
    let body = "if (a) { b(`${c}`, [d[0]]) } // it's $(e\n".repeat(4000);
    let write = format!("cat > a.js <<'EOF'\n{body}EOF\n");
    assert_eq!(check(&write).risk, Risk::Yellow);
    assert_eq!(check(&format!("{write}curl a")).reason, "`curl` reaches the network");
    let chain = "git status && ls src; ".repeat(500);
    assert_eq!(check(&chain).risk, Risk::Green);
    assert!(check(&format!("{chain}git push origin main")).refusal.is_some());
}

/// Each of these would overflow the stack, or take hours, without the limits.
#[test]
fn what_is_past_a_limit_is_red() {
    let nests = [
        ("$(", ")"),
        ("\"$(", ")\""),
        ("${a:-", "}"),
        ("$((", "))"),
        ("$[", "]"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("cat <(", ")"),
        ("if ", "; then :; fi"),
        ("case a in a) ", " esac"),
        ("case a in a|esac) ", ""),
        ("coproc ", ""),
        ("a[\"\"", "]"),
        ("env ", ""),
        ("eval ", ""),
        ("env --odd env ", ""),
        ("find -exec ", ""),
        ("{a,b}", ""),
        ("cd a; cd b; ", ""),
    ];
    let mut commands = vec![
        "ls ".repeat(100_000),
        format!("[[ a =~ {} ]]", "(a".repeat(40)),
        format!("[[ {} a ]]", "! ".repeat(50_000)),
        format!("[[ {} a ]]", "a && ".repeat(20_000)),
        format!("git {} status", "-C abcdefgh ".repeat(10_000)),
        format!("a={}; echo {}", "x".repeat(100_000), "$a".repeat(50_000)),
        (0..60).fold("v0=x".into(), |all, n| format!("{all}; v{}=$v{n}$v{n}", n + 1)),
    ];
    for ((open, close), count) in nests.iter().flat_map(|nest| [(nest, 40), (nest, 3000)]) {
        commands.push(format!("{}ls{}", open.repeat(count), close.repeat(count)));
        commands.push(format!("{}ls", open.repeat(count)));
    }
    for command in commands {
        let found = check(&command);
        assert!(found.reason.contains("cannot be checked"), "{command:.60}: {found:?}");
        assert_eq!(found.risk, Risk::Red);
    }
}

#[test]
fn the_deepest_command_within_the_limits_fits_a_small_stack() {
    let blocks = format!("{}ls{}", "if ".repeat(48), "; then :; fi".repeat(48));
    let command = format!("{}'{blocks}'", "env ".repeat(20) + "eval ");
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(move || check(&command));
    assert!(thread.unwrap().join().unwrap().reason.ends_with("nested too deeply"));
}

/// Commands of the table that can be read, and that stay in one folder and on one line.
fn movable() -> impl Strategy<Value = String> {
    let stays = |command: &String| {
        !command.contains(['\n', '#']) && !command.contains("cd") && !command.ends_with('&')
    };
    let commands = table().into_iter().map(|(_, command)| command).filter(stays);
    select(commands.filter(|c| !check(c).reason.contains("cannot be checked")).collect::<Vec<_>>())
}

/// Text made of the pieces that matter to a shell.
fn noise() -> impl Strategy<Value = String> {
    const PIECES: &str = "ls ,ls ,cat ,echo ,touch , , , ,a,a,-l,/,..,~,*,=,1,#,',',\",\",\\,`,$,$(,\
        ${,$((,$',(,),{,},[,],[[ , ]],<,>,<<,<<<,&,;,|,&&,\n,\t,é,E\n,if ,case ,for ,sh -c ,sed ";
    let pieces = select(PIECES.split(',').chain([","]).collect::<Vec<_>>());
    prop::collection::vec(pieces, 0..12).prop_map(|pieces| pieces.concat())
}

fn assert_no_lower(whole: &str, part: &str) {
    let (outer, inner) = (check(whole), check(part));
    assert!(outer.risk >= inner.risk, "{whole:?}: {outer:?}");
    assert!(outer.refusal.is_some() || inner.refusal.is_none(), "{whole:?}: {outer:?}");
}

/// A second opinion on a green command, from the parser's own tokenizer on the untouched text.
fn assert_only_reads(command: &str) {
    use brush_parser::Token;
    let tokens = brush_parser::uncached_tokenize_str(command, &Default::default());
    let Ok(tokens) = tokens else {
        return assert!(command.contains(['$', '(', '<']), "{command:?}");
    };
    let mut starts_command = true;
    for token in &tokens {
        match token {
            Token::Operator(operator, _) => starts_command = !operator.contains(['<', '>']),
            Token::Word(word, _) if std::mem::take(&mut starts_command) => {
                let readers =
                    ["ls", "cat", "echo", "sed", "id", "od", "nl", ":", "[", "{", "}", "1"];
                assert!(readers.contains(&word.as_str()), "{command:?} runs {word:?}");
            }
            Token::Word(..) => {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn chaining_never_lowers_a_class(
        first in movable(),
        second in movable(),
        joint in select(&["; ", " && ", " || ", " | ", " & ", "\n"][..]),
    ) {
        let whole = format!("{{ {first}; }}{joint}{{ {second}; }}");
        assert_no_lower(&whole, &first);
        assert_no_lower(&whole, &second);
    }

    #[test]
    fn wrapping_never_lowers_a_class_and_is_never_green(
        command in movable(),
        wrappers in prop::collection::vec(select(&[
            "sh -c QUOTED", "eval QUOTED", "env A=1 timeout 5 bash -lc QUOTED", "trap QUOTED EXIT",
            "xargs sh -c QUOTED", "bash <<< QUOTED", "echo \"$( BARE )\"", "cat <( BARE )",
            "if true; then BARE; fi", "f() { BARE; }", "echo ${a:-$( BARE )}",
        ][..]), 1..4),
    ) {
        let whole = wrappers.iter().fold(command.clone(), |inner, wrapper| {
            let quoted = format!("'{}'", inner.replace('\'', r"'\''"));
            wrapper.replace("BARE", &inner).replace("QUOTED", &quoted)
        });
        assert_no_lower(&whole, &command);
        prop_assert_ne!(check(&whole).risk, Risk::Green);
    }

    #[test]
    fn noise_is_green_only_if_it_reads(start in select(&["", "ls ", "echo "][..]), noise in noise()) {
        let command = format!("{start}{noise}");
        if check(&command).risk == Risk::Green {
            assert_only_reads(&command);
        }
    }

    #[test]
    fn noise_does_not_hide_an_earlier_line(noise in noise()) {
        prop_assert_eq!(check(&format!("curl example.com\n{noise}")).risk, Risk::Red);
    }

    #[test]
    fn damaged_commands_get_a_short_reason(command in movable(), at in 0..40_usize, noise in noise()) {
        let (start, end) = command.split_at(command.floor_char_boundary(at));
        let reason = check(&[start, &noise, end].concat()).reason;
        prop_assert!(reason.chars().count() < 120 && !reason.contains(char::is_control));
    }

    #[test]
    fn arbitrary_bytes_are_green_only_if_they_read(bytes in prop::collection::vec(any::<u8>(), 0..64)) {
        let command = String::from_utf8_lossy(&bytes);
        if check(&command).risk == Risk::Green {
            assert_only_reads(&command);
        }
    }
}
