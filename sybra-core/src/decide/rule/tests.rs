//! What rules cover, and how mistakes in them are reported.

use super::*;
use crate::decide::risk::tests::{call, edit, exec, read, scope};

fn rule(text: &str) -> Rule {
    text.parse().unwrap()
}

fn allows(rules: &[&str], tool: &str, action: Action) -> bool {
    covers(&rules.iter().map(|text| rule(text)).collect::<Vec<_>>(), &call(tool, action), &scope())
}

#[track_caller]
fn assert_commands(rules: &[&str], covered: &[&str], not_covered: &[&str]) {
    for command in covered {
        assert!(allows(rules, "shell", exec(command)), "{rules:?} must cover {command:?}");
    }
    for command in not_covered {
        assert!(!allows(rules, "shell", exec(command)), "{rules:?} must not cover {command:?}");
    }
}

#[test]
fn a_command_pattern_covers_that_command_and_green_company() {
    assert_commands(
        &["Bash(cargo test *)"],
        &[
            "cargo test",
            "cargo  'test' --lib a::b",
            "cargo test -q 2>&1 | tail",
            "cd sub && cargo test >/dev/null; echo \"exit: $?\"",
            "timeout 60 cargo test",
            "for name in a b; do cargo test $name; done",
            "cargo test $(cat names)",
        ],
        &[
            "ls",
            "cargo",
            "cargo testify",
            "'cargo test'",
            "./cargo test",
            "cargo test; touch x",
            "cargo test\ntouch x",
            "cargo test $(touch x)",
            "cargo test <(touch x)",
            "cargo test <<EOF\n`touch x`\nEOF",
            "cargo test > src/main.rs",
            "{ cargo test; } > src/main.rs",
            "cargo test | tee src/main.rs",
            "cargo test ${PATH:=.}",
            "LD_PRELOAD=x cargo test",
            "env LD_PRELOAD=x cargo test",
            "PATH=.; cargo test",
            "for PATH in .; do cargo test; done",
            "cargo() { ls; }; cargo test",
            "./timeout 60 cargo test",
            "command time -o src/main.rs cargo test",
            "sh -c 'cargo test'",
            "cargo test 'unclosed",
        ],
    );
}

#[test]
fn command_patterns_match_word_by_word() {
    assert_commands(&["Bash(make)"], &["make"], &["make install"]);
    assert_commands(
        &["Bash(npm run test:*)"],
        &["npm run test", "npm run test -- -u", "npm run test:unit -- -u"],
        &["npm run testify", "npm run build"],
    );
    assert_commands(&["Bash(make check*)"], &["make check-all -j2"], &["make all"]);
    assert_commands(&["Bash(touch out/*)"], &["touch out/a"], &["touch out/a src/b"]);
    assert_commands(&["Bash(make * check)"], &["make -j 2 check"], &["make check all"]);
    assert_commands(&["Bash(LOG=* make *)"], &["LOG=1 make"], &["LOG=1 touch make", "make"]);
    assert_commands(&["Bash(make *)", "Bash(touch *)"], &["make && touch a"], &["make && rm a"]);
    assert_commands(
        &["Bash(git commit *)"],
        &["git commit -m \"$(cat <<'EOF'\n1) Don't touch x\nEOF\n)\""],
        &["git -c core.editor=x commit"],
    );
    assert_commands(&["bash"], &["make > log; touch x"], &[]);
    assert_commands(&["Bash(*)"], &["make > log; touch x"], &[]);
    assert_commands(&[], &[], &["ls", ""]);
}

#[test]
fn tools_match_by_action_or_by_name() {
    assert!(allows(&["Read"], "Grep", read(&["a"])));
    assert!(allows(&["grep"], "Grep", read(&["a"])));
    assert!(allows(&["Write"], "apply_patch", edit(&["a"])));
    assert!(allows(&["GitHub_*"], "github_issue", Action::Other));
    assert!(!allows(&["github_*"], "my_github_issue", Action::Other));
    assert!(!allows(&["Grep"], "Read", read(&["a"])));
    assert!(!allows(&["Read"], "Read", edit(&["a"])));
    assert!(!allows(&["Read", "Edit"], "shell", exec("ls")));
    assert!(!allows(&["Bash(ls *)"], "Bash", Action::Other));
}

#[test]
fn a_path_pattern_must_cover_every_path() {
    for (pattern, paths, expected) in [
        ("src/**", &["src/a.rs", "/srv/tree/src/b/c.rs"][..], true),
        ("src/**", &["src/a.rs", "Cargo.toml"], false),
        ("src/**", &["src/../Cargo.toml"], false),
        ("src/**", &["src2/a.rs"], false),
        ("src/**", &[], false),
        ("./src/", &["src/b/c.rs"], true),
        ("/src", &["src/b/c.rs"], true),
        ("src", &["lib/src/a.rs"], false),
        ("src/*.rs", &["src/b/c.rs"], false),
        ("src/**/*.rs", &["src/a.rs", "src/b/c.rs"], true),
        ("*.md", &["README.md", "docs/a.md"], true),
        ("**", &["/tmp/a"], false),
        ("/tmp/**", &["/tmp/a"], true),
    ] {
        let found = allows(&[&format!("Edit({pattern})")], "apply_patch", edit(paths));
        assert_eq!(found, expected, "{pattern} on {paths:?}");
    }
    assert!(!allows(&["Read(src/**)"], "Edit", edit(&["src/a.rs"])));
}

#[test]
fn a_domain_pattern_goes_by_the_real_host() {
    let fetches = |rule, url: &str| allows(&[rule], "fetch", Action::Fetch { url: url.into() });
    assert!(fetches("WebFetch(domain:example.com)", "https://EXAMPLE.com/a?b"));
    assert!(fetches("WebFetch(domain:*.example.com)", "http://docs.example.com"));
    for url in [
        "https://example.com.other.test",
        "https://example.com@other.test",
        "https://other.test\\@example.com",
        "https://other.test/example.com",
        "https://docs.example.com",
        "https://example.com:8443",
        "file://example.com/a",
    ] {
        assert!(!fetches("WebFetch(domain:example.com)", url), "{url}");
    }
}

#[test]
fn only_a_bare_name_names_a_tool() {
    assert!(rule("Deploy").names("deploy"));
    for other in ["deploy*", "*", "deploy(*)", "deplo"] {
        assert!(!rule(other).names("deploy"), "{other}");
    }
}

#[test]
fn a_rule_concerns_a_call_if_any_part_matches() {
    let concerns = |text, action| rule(text).concerns(&call("tool", action), &scope());
    assert!(concerns("Bash(cargo test *)", exec("touch x; A=1 sh -c 'cargo test' > log")));
    assert!(!concerns("Bash(cargo test *)", exec("echo cargo test")));
    assert!(concerns("Edit(src/**)", edit(&["a", "src/b"])));
    assert!(!concerns("Edit", read(&["a"])));
}

#[test]
fn a_rule_prints_as_it_was_written() {
    assert_eq!(rule(" Bash(npm run test:*) ").to_string(), "Bash(npm run test:*)");
}

#[test]
fn mistakes_are_explained() {
    for (text, cause) in [
        ("", "one tool's name"),
        ("cargo test", "one tool's name"),
        ("Read,Edit", "one tool's name"),
        ("Bash(cargo test", "does not end with"),
        ("Bash()", "empty"),
        ("Bash(:*)", "not a whole command"),
        ("Bash(echo 'a)", "not a whole command"),
        ("Bash(make && make check)", "more than one"),
        ("Edit(../**)", "outside the tree"),
        ("Edit(*.{a,b})", "not wildcards"),
        ("WebFetch(example.com)", "domain"),
        ("Task(review)", "take a pattern"),
        (&"a".repeat(5000), "longer than"),
    ] {
        let error = text.parse::<Rule>().unwrap_err();
        assert!(error.message().contains(cause) && error.hint().is_some(), "{error:#}");
    }
}
