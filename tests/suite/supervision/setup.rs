//! The tree is ready to run: the setup script, the trusted configuration and what it grants.

use std::sync::{Arc, Mutex};

use sybra::{ErrorKind, Progress};

use super::*;

async fn trust(sybra: &Sybra, lab: &Lab) {
    sybra.repository(lab.repo()).await.unwrap().trust().await.unwrap();
}

#[tokio::test]
async fn the_setup_script_runs_in_the_jail_however_it_was_saved() {
    let script = "#!/bin/sh\ncd \"$(dirname \"$0\")/..\"\necho preparing\ntouch ready\ntouch \"$SYBRA_REPO/escaped\" 2>/dev/null\ntrue\n";
    let from_windows = format!("\u{feff}{}", script.replace('\n', "\r\n"));
    for (path, text) in [(".sybra/setup.sh", script), (".tyba/setup.sh", &from_windows)] {
        let lab = Lab::new().await;
        lab.commit(path, text).await;
        let (sybra, shown) = (lab.open().await, Arc::new(Mutex::new(Vec::new())));
        let lines = shown.clone();
        let show = move |progress| {
            if let Progress::Output(line) = progress {
                lines.lock().unwrap().push(line);
            }
        };
        let session = sybra.session(lab.repo(), "Set up").on_progress(show).create().await.unwrap();
        assert_eq!(*shown.lock().unwrap(), ["preparing"]);
        assert!(has_file(&session, "ready").await);
        assert!(!lab.repo().join("escaped").exists());
    }
}

#[tokio::test]
async fn a_failing_setup_starts_no_agent_and_leaves_nothing() {
    let lab = Lab::new().await;
    lab.commit(".sybra/setup.sh", "sleep 600 &\necho 'no such package' >&2\nexit 3\n").await;
    let sybra = lab.open().await;
    let error = soon("the failure", scripted(&sybra, &lab, "true").start()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Setup);
    assert_eq!(error.message(), ".sybra/setup.sh failed with exit code 3: no such package");
    assert_eq!(sybra.list_all().await.unwrap(), []);
    assert_eq!(
        lab.sh("git branch --format '%(refname:short)'; ls ../state/sessions").await,
        "main"
    );
    assert_eq!(lab.sh("git worktree list | wc -l").await.trim(), "1");
}

#[tokio::test]
async fn a_configuration_works_only_as_it_was_trusted() {
    let mut lab = Lab::new().await;
    lab.set_env("WANTED", "yes");
    lab.set_env("OTHER", "no");
    lab.set_env("GH_TOKEN", "dummy-forge-token");
    let sybra = lab.open().await;
    let create = || sybra.session(lab.repo(), "Look").create();
    lab.commit(
        ".sybra/config.toml",
        "\u{feff}env = [\"WANTED\", \"GH_TOKEN\", \"ANTHROPIC_API_KEY\"]\r\n",
    )
    .await;
    assert_eq!(create().await.unwrap_err().kind(), ErrorKind::Untrusted);

    trust(&sybra, &lab).await;
    std::fs::write(lab.repo().join(".sybra/config.toml"), "env = [\"OTHER\"]").unwrap();
    let session = create().await.unwrap();
    assert_eq!(
        inside(&session, "echo $WANTED,$OTHER,$GH_TOKEN,$ANTHROPIC_API_KEY").await,
        "yes,,,"
    );
    assert!(
        matches!(&history(&session).await[0], EventKind::Notice { message } if message.contains("GH_TOKEN"))
    );

    lab.sh("git commit -qam Change").await;
    assert!(create().await.unwrap_err().message().contains("has changed"));
    lab.commit(".sybra/config.toml", "hosts = []\nchekcs = []\n").await;
    let misspelt = create().await.unwrap_err();
    assert!(misspelt.message().contains("line 2") && misspelt.message().contains("chekcs"));
    assert!(misspelt.hint().unwrap().contains("`checks`"), "{misspelt:#}");
}

#[tokio::test]
async fn granted_files_are_copied_or_readable_and_services_run_beside_the_agent() {
    let lab = Lab::new().await;
    lab.sh("echo read >.env; echo copied >.env.test; echo included >local.ini; echo no >.env.prod")
        .await;
    lab.commit(".gitignore", ".env*\nlocal.ini\n").await;
    lab.commit(".worktreeinclude", "# Settings\nlocal.ini\n").await;
    lab.commit(".sybra/setup.sh", "ln -s \"$SYBRA_REPO/.env\" .env").await;
    let config =
        "read = ['.env']\ncopy = ['.env.test']\nservices = ['echo serving >$TMPDIR/up; sleep 600']";
    lab.commit(".sybra/config.toml", config).await;
    let sybra = lab.open().await;
    trust(&sybra, &lab).await;

    let script = "until test -s $TMPDIR/up; do sleep 0.02; done
        (echo changed >.env) 2>/dev/null
        cat $TMPDIR/up .env .env.test local.ini .env.prod $SYBRA_REPO/.env.prod 2>/dev/null; true";
    let session = scripted(&sybra, &lab, script).start().await.unwrap();
    assert_eq!(result(&session).await, "serving\nread\ncopied\nincluded");
}

#[tokio::test]
async fn a_read_grant_cannot_be_redirected_or_expose_the_state() {
    let lab = Lab::new().await;
    lab.sh("mkdir fixtures; echo private >../home/secret").await;
    lab.commit(".sybra/config.toml", "read = ['fixtures']").await;
    let sybra = lab.open().await;
    trust(&sybra, &lab).await;
    let create = || sybra.session(lab.repo(), "Look").create();
    let session = create().await.unwrap();
    assert!(has_file(&session, "$SYBRA_REPO/fixtures").await);

    lab.sh("rmdir fixtures; ln -s ../home fixtures").await;
    assert!(!has_file(&session, "$SYBRA_REPO/fixtures/secret").await);
    assert_eq!(create().await.unwrap_err().kind(), ErrorKind::Untrusted);
    lab.commit(".sybra/config.toml", "read = ['..']").await;
    assert!(create().await.unwrap_err().message().contains("own state"));
}

#[tokio::test]
async fn setup_commands_follow_the_script_and_run_again_in_a_tree_made_anew() {
    let lab = Lab::new().await;
    lab.commit(".gitignore", "target/\n").await;
    lab.commit(".sybra/setup.sh", "head -c 3000000 /dev/zero | tr '\\0' . && mkdir target").await;
    let sybra = lab.open().await;
    let new = || sybra.session(lab.repo(), "Set up");
    let session = new().setup("touch 'target/it is'").create().await.unwrap();
    session.stop().await.unwrap();
    assert_eq!(session.info().await.unwrap().worktree, None);
    let look = session.exec(sybra::backend::Command::shell("ls target")).output();
    assert_eq!(look.await.unwrap().text(), "it is");

    let error = new().setup("exit 4").create().await.unwrap_err();
    assert!(error.message().contains("`exit 4`, failed with exit code 4"), "{error}");
}
