//! What a newcomer meets: keys, the doctor, a proposed configuration, and clear refusals.

use sybra::{ErrorKind, Health, KeyCommand, KeyFile, Secret};

use super::*;

const KEY: &str = "ANTHROPIC_API_KEY";

#[tokio::test]
async fn each_missing_piece_is_named_and_leaves_nothing() {
    let mut lab = Lab::new().await;
    let refusal = async |lab: &Lab, dir| {
        let error =
            lab.open().await.session(lab.root().join(dir), "Fix it").start().await.unwrap_err();
        assert!(error.hint().is_some() && !error.message().contains('\n'), "{error:#}");
        error.kind()
    };
    lab.sh("git init -q ../empty; mkdir ../bin; ln -s $(command -v git) ../bin").await;
    assert_eq!(refusal(&lab, "home").await, ErrorKind::Repository);
    assert_eq!(refusal(&lab, "empty").await, ErrorKind::Repository);
    lab.unset_env(KEY);
    assert_eq!(refusal(&lab, "repo").await, ErrorKind::Credentials);
    let path = lab.env().get("PATH").unwrap().to_owned();
    lab.set_env("PATH", lab.root().join("bin"));
    assert_eq!(refusal(&lab, "repo").await, ErrorKind::Agent);
    lab.set_env("PATH", path);
    assert_eq!(
        lab.sh("git branch --format '%(refname:short)'; ls ../state/sessions").await,
        "main"
    );
}

#[tokio::test]
async fn a_key_can_come_from_a_command_or_a_private_file() {
    let mut lab = Lab::new().await;
    lab.unset_env(KEY);
    let file = KeyFile::new(lab.root().join("keys/file.json"));
    file.store(KEY, &Secret::new(" dummy-stored-key\r\n")).await.unwrap();
    assert_eq!(lab.sh("find ../keys -perm /077").await, "");
    assert!(file.store(KEY, &Secret::new("two words")).await.is_err());

    let command = |script| KeyCommand::new(KEY, Command::shell(script));
    let sources = [
        (lab.builder().credentials(file.clone()), "dummy-stored-key"),
        (
            lab.builder().credentials(command("echo dummy-printed-key")).credentials(file.clone()),
            "dummy-printed-key",
        ),
    ];
    for (builder, key) in sources {
        let sybra = builder.open().await.unwrap();
        settles_as(&sybra.conversation("Hello").start().await.unwrap(), Status::Idle).await;
        assert!(format!("{:?}", lab.model().requests().last().unwrap().headers).contains(key));
        assert_eq!(sybra.redact(key), "[redacted]");
    }

    let broken = lab.builder().credentials(command("echo locked >&2; exit 1")).credentials(file);
    let error = broken.open().await.unwrap().conversation("Hello").start().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Credentials && error.message().contains("locked"));
}

#[tokio::test]
async fn the_doctor_tries_everything_and_gives_remedies() {
    let mut lab = Lab::new().await;
    let findings = lab.open().await.doctor().await;
    assert!(
        findings.len() >= 7 && findings.iter().all(|it| it.health == Health::Ok),
        "{findings:#?}"
    );

    lab.unset_env(KEY);
    lab.unset_env("OPENAI_API_KEY");
    let sybra = lab.open().await;
    let findings = sybra.doctor().await;
    let unwell = findings.iter().filter(|it| it.health != Health::Ok && it.remedy.is_some());
    let unwell: Vec<_> = unwell.map(|it| (&*it.name, it.health)).collect();
    assert_eq!(
        unwell,
        [("claude credential", Health::Failed), ("codex credential", Health::Warning)]
    );

    assert_eq!(sybra.guarantees(None, None).unwrap().is_empty(), cfg!(target_os = "linux"));
    assert!(
        sybra
            .guarantees(Some("unconfined"), None)
            .unwrap()
            .iter()
            .any(|gap| gap.promise == "contained")
    );
}

#[tokio::test]
async fn the_proposed_hosts_are_the_users_own() {
    let lab = Lab::new().await;
    let lock = r#"{"packages": {"a": {
        "resolved": "https://files.example.test/a.tgz",
        "funding": {"url": "https://donate.example.test"}}}}"#;
    lab.commit("package.json", "{}").await;
    lab.commit("package-lock.json", lock).await;
    lab.sh("echo registry=https://mirror.example.test:8443/ >../home/.npmrc").await;
    let sybra = lab.open().await;
    let proposal = sybra.repository(lab.repo()).await.unwrap().propose_config().await.unwrap();
    assert!(
        proposal.text.contains(
            "hosts = [\n    \"files.example.test\",\n    \"mirror.example.test:8443\",\n]"
        ),
        "{}",
        proposal.text
    );

    proposal.create_in(lab.repo()).await.unwrap();
    assert_eq!(proposal.create_in(lab.repo()).await.unwrap_err().kind(), ErrorKind::Conflict);
    lab.sh("git add . && git commit -qm Configure").await;
    assert!(!sybra.repository(lab.repo()).await.unwrap().is_trusted().await.unwrap());
}
