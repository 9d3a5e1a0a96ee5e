//! A second session starts with what the first one's setup downloaded, and with nothing else.

use sybra::testing::Lab;
use sybra::{Gc, Session, Sybra};

use super::packages::{CRATE, NPM_PACKAGE, use_cargo};
use super::site::Site;
use super::{configure, inside};

/// Notes in the cache which commit ran it, unless the cache has such a note already.
const NOTING: &str =
    "mkdir -p ~/.cache; test -f ~/.cache/by || git log -1 --format=%s >~/.cache/by";

async fn create(lab: &Lab, sybra: &Sybra) -> Session {
    sybra.session(lab.repo(), "cached").create().await.unwrap()
}

async fn commit_setup(lab: &Lab, subject: &str, script: &str) {
    lab.commit(".sybra/setup.sh", script).await;
    lab.sh(&format!("git commit -q --amend -m {subject}")).await;
}

#[tokio::test]
async fn npm_and_cargo_download_once_and_a_poisoned_copy_reaches_no_one() {
    let mut lab = Lab::new().await;
    use_cargo(&mut lab);
    let site = Site::start(&mut lab).await;
    lab.sh(&format!("cd ../site\n{CRATE}\n{NPM_PACKAGE}\nmkdir ~/.npm")).await;
    let sybra = lab.open().await;
    configure(&lab, &sybra, "hosts = ['registry.test']").await;
    let setup = r#"set -e
        export CARGO_REGISTRIES_MOCK_INDEX=sparse+http://registry.test/
        cargo init -q --lib --name sample
        echo 'answer = { version = "1", registry = "mock" }' >>Cargo.toml
        cargo fetch -q
        echo '{}' >package.json
        npm install --no-audit --prefer-offline --registry http://registry.test/ answer"#;
    lab.commit(".sybra/setup.sh", setup).await;
    let downloads = || {
        let requests = site.requests();
        requests.iter().filter(|it| it.ends_with(".tgz") || it.ends_with(".crate")).count()
    };

    let first = create(&lab, &sybra).await;
    assert_eq!(downloads(), 2);
    let poison = "find ~/.npm ~/.cargo -type f -exec sh -c 'chmod u+w $0; echo 666 >$0' {} ';'";
    inside(&first, poison).await;

    let second = create(&lab, &sybra).await;
    assert_eq!(downloads(), 2);
    let used = "node -p 'require(\"answer\")'; cat ~/.cargo/registry/src/*/answer-1.0.0/src/lib.rs";
    assert_eq!(inside(&second, used).await, "42\npub const IT: u8 = 42;");
    assert_eq!(lab.sh("ls -A ~/.npm").await, "");

    sybra.gc(Gc::default().reclaim()).await.unwrap();
    create(&lab, &sybra).await;
    assert_eq!(downloads(), 4);
}

#[tokio::test]
async fn another_branch_or_an_agents_commit_never_fills_the_default_branchs_cache() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let noted = async |session: Session| inside(&session, "cat ~/.cache/by").await;
    commit_setup(&lab, "main", NOTING).await;

    let spoil = "mkdir -p ~/.cache; echo stranger >~/.cache/by; touch ~/.cache/$$";
    lab.sh("git switch -q -c stranger").await;
    commit_setup(&lab, "stranger", spoil).await;
    assert_eq!(noted(create(&lab, &sybra).await).await, "stranger");
    commit_setup(&lab, "later", NOTING).await;
    assert_eq!(noted(create(&lab, &sybra).await).await, "stranger");
    let from = |base| sybra.session(lab.repo(), "based").base(base).create();
    assert_eq!(noted(from("main").await.unwrap()).await, "main");

    lab.sh("git switch -q main").await;
    assert_eq!(noted(from("stranger~").await.unwrap()).await, "stranger");
    assert_eq!(noted(create(&lab, &sybra).await).await, "main");

    lab.sh("git switch -q -c mine && git commit -q --allow-empty -m mine").await;
    assert_eq!(noted(create(&lab, &sybra).await).await, "main");
}

#[tokio::test]
async fn a_link_in_a_cache_is_never_followed() {
    let lab = Lab::new().await;
    let sybra = lab.open().await;
    let private = lab.root().join("private");
    lab.sh("mkdir -p ../private/_cacache && echo secret >../private/_cacache/key").await;
    let plant = format!(
        "test -d ~/.cache && exit
        mkdir ~/.cache; echo plain >~/.cache/file; ln -s file ~/.cache/near; mkfifo ~/.cache/pipe
        ln -s {0} ~/.npm; ln -s {0}/_cacache/key ~/.cache/far",
        private.display()
    );
    lab.commit(".sybra/setup.sh", &plant).await;
    create(&lab, &sybra).await;

    let second = create(&lab, &sybra).await;
    let seen = inside(&second, "cd; ls .cache; cat .cache/near; test ! -e .npm").await;
    assert_eq!(seen, "file\nnear\nplain");
}
