//! Git LFS, and filters that encrypt.

use sybra::{ErrorKind, Merge};

use super::{Bench, names};

const ROT13: &str = "tr a-zA-Z n-za-mN-ZA-M";

/// Commits the file `secret`, which holds `plain`, through a filter that runs `command` both ways.
async fn encrypt_with(bench: &Bench, command: &str) {
    bench
        .sh(&format!(
            "git config filter.crypt.clean '{command}'; git config filter.crypt.smudge '{command}'
             echo 'secret* filter=crypt' >.gitattributes; echo plain >secret; git add .; git commit -qm Secret"
        ))
        .await;
}

#[tokio::test]
async fn a_failing_filter_fails_creation_with_gits_message_and_leaves_nothing() {
    let bench = Bench::new().await;
    encrypt_with(&bench, ROT13).await;
    bench.sh("git config filter.crypt.smudge false; git config filter.crypt.required true").await;
    let error = bench.plan().create().await.unwrap_err();
    assert!(error.message().contains("smudge filter crypt failed"), "{error}");
    assert!(names(&bench.state_dir().join("sessions")).is_empty());
    bench.assert_no_trace().await;
}

#[tokio::test]
async fn a_working_filter_applies_both_ways() {
    let bench = Bench::new().await;
    bench.sh(&format!("printf '#!/bin/sh\\n{ROT13}\\n' >~/crypt; chmod +x ~/crypt")).await;
    encrypt_with(&bench, bench.home().join("crypt").to_str().unwrap()).await;
    let job = bench.session().await;
    assert_eq!(
        job.inside("cat secret; ls; touch secret; git status --porcelain").await,
        "plain\nREADME.md\nsecret"
    );
    job.inside("echo abc >secret2").await;
    job.land(Merge::squash()).await;
    assert_eq!(bench.sh("git cat-file blob HEAD:secret2; cat secret2").await, "nop\nabc");
}

#[tokio::test]
async fn git_crypt_is_refused_until_its_key_is_granted() {
    let bench = Bench::new().await;
    let attributes = "echo 'secret* filter=git-crypt' >.gitattributes";
    bench
        .sh(&format!(
            "git-crypt init; {attributes}; echo plain >secret; git add .; git commit -qm Secret"
        ))
        .await;
    let error = bench.plan().create().await.unwrap_err();
    assert!(error.message().contains("filter `git-crypt` cannot run"), "{error}");
    assert!(names(&bench.state_dir().join("sessions")).is_empty());
    bench.assert_no_trace().await;

    bench.configure(error.hint().unwrap().split('`').nth(1).unwrap()).await;
    let job = bench.session().await;
    job.turn("echo changed >>secret; git commit -qam Change; echo new >secret2").await;
    job.inside("rm secret*").await;
    job.rewind(1).await.unwrap();
    job.land(Merge::squash()).await;
    assert_eq!(bench.sh("cat secret secret2; git status --porcelain").await, "plain\nchanged\nnew");
    assert!(bench.sh("git cat-file blob HEAD:secret2").await.starts_with("\0GITCRYPT"));
}

#[tokio::test]
async fn a_filter_that_breaks_later_never_lets_plain_text_through() {
    let bench = Bench::new().await;
    encrypt_with(&bench, &format!("test ! -e broken && {ROT13}")).await;
    let job = bench.session().await;
    job.inside("touch broken; echo changed >secret").await;
    assert!(!job.attempt("git commit -qam Leak").await.success());
    let error = job.review().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Git && error.hint().unwrap().contains("filter"), "{error}");
    assert!(job.remove().await.is_err());
    job.discard().await.unwrap();
    job.restore().await.unwrap();
    assert_eq!(job.read("secret"), "changed\n");
}

#[tokio::test]
async fn large_files_go_in_and_come_out() {
    let bench = Bench::new().await;
    bench.sh("git lfs install; git lfs track '*.bin'; echo old >old.bin; git add .; git commit -qm Large").await;
    let job = bench.session().await;
    assert_eq!(
        job.inside("rm old.bin; git checkout -q old.bin; cat old.bin; git status -s").await,
        "old"
    );
    job.turn("echo new >new.bin; git add .; git commit -qm New; echo draft >draft.bin").await;
    assert_eq!(job.changed().await, ["draft.bin", "new.bin"]);

    job.inside("rm *.bin").await;
    job.rewind(1).await.unwrap();
    job.discard().await.unwrap();
    job.restore().await.unwrap();
    bench.sh("echo upstream >up.bin; git add .; git commit -qm Up").await;
    job.sync().await.unwrap();
    assert_eq!(job.inside("cat *.bin").await, "draft\nnew\nold\nupstream");

    job.land(Merge::squash()).await;
    assert_eq!(bench.sh("cat *.bin; git status -s").await, "draft\nnew\nold\nupstream");
    assert!(
        bench
            .sh("git lfs fsck >&2; git cat-file blob HEAD:draft.bin")
            .await
            .contains("oid sha256:")
    );
    job.remove().await.unwrap();
}
