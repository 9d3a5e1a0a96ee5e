//! Serves the scripted model of `scripts/demo`, so that a real agent runs with no account.
//!
//! It prints the variables that point the agents at it, then an empty line, and serves until it is
//! killed.
#![allow(clippy::print_stdout, reason = "the output is what it is for")]

use sybra::testing::{Script, ScriptedModel, Turn};

const FIXED: &str = "#!/bin/sh\n# Prints the sum of two numbers.\necho $(($1 + $2))\n";

#[tokio::main(flavor = "current_thread")]
async fn main() -> sybra::Result<()> {
    let step = |text: &str, call| Turn::parallel([Turn::text(text), call]).tokens(4000, 150);
    let model = ScriptedModel::start(Script::new([
        step("I'll start by running the test.", Turn::shell("sh test.sh")),
        step("The sum is wrong, so I'll look at how it is made.", Turn::shell("cat add.sh")),
        step(
            "It subtracts where it should add.",
            Turn::shell(format!("cat >add.sh <<'END'\n{FIXED}END")),
        ),
        step("Now the test again.", Turn::shell("sh test.sh")),
        step(
            "It passes, so I'll commit.",
            Turn::shell("git commit -am 'Add instead of subtracting'"),
        ),
        Turn::text("`add.sh` subtracted its arguments. It now adds them, and the test passes."),
    ]))
    .await?;
    for (name, value) in model.env() {
        println!("{name}={value}");
    }
    println!();
    std::future::pending().await
}
