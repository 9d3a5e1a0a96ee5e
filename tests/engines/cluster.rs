//! The sandbox `kubernetes`, on a real cluster and with only the role in `dist/rbac.yaml`.
#![allow(clippy::unwrap_used, reason = "these are tests")]

use std::time::Duration;

use serde_json::{Value, json};
use sybra::backend::Command;
use sybra::sandboxes::Kubernetes;
use sybra::testing::ScriptedModel;
use sybra::{Merge, Session, Status};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::rig::*;

pub const CLUSTER: Engine<Kubernetes> = Engine {
    sandbox: |env, image| Kubernetes::new(env).image(image).image_pull_policy("Never"),
    list: "kubectl get pods --output 'jsonpath={.items[*].metadata.name}' --selector ",
    running: "kubectl get pods --output name --field-selector status.phase=Running --selector ",
    remove: "kubectl delete pod",
    no_image: "ErrImageNeverPull",
};

pipeline!(CLUSTER);

/// Runs `script` in a pod, and calls `meanwhile` before that pod closes.
async fn beside(session: &Session, script: &str, meanwhile: impl Future) {
    let script = format!("{script}; echo done; read -r _ || true");
    let exec = session.exec(Command::new("sh").args(["-ec", &script]));
    let (mut process, execution) = exec.start().await.unwrap();
    let said = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap();
    assert_eq!(said.as_deref(), Some("done"));
    meanwhile.await;
    drop(process.stdin.take());
    assert_eq!(execution.finish().await.unwrap(), 0);
}

#[tokio::test]
async fn a_pod_holds_no_credential_and_follows_its_settings() {
    let rig = Rig::new(CLUSTER).await;
    let sandbox = (CLUSTER.sandbox)(rig.env(), IMAGE).context("test").namespace("sybra");
    let sandbox = sandbox.node_selector("kubernetes.io/hostname", "node").request("cpu", "10m");
    let sybra = open(rig.builder(), sandbox.limit("memory", "1Gi")).await;
    let session = sybra.conversation("Notes").create().await.unwrap();
    let look = async {
        let name = rig.listed(&rig.label().await).await;
        let text = rig.sh(&format!("kubectl get pod {name} --output json")).await;
        assert!(!text.contains(ScriptedModel::KEY));
        let spec = &serde_json::from_str::<Value>(&text).unwrap()["spec"];
        assert_eq!(spec["volumes"], json!([{ "name": "files", "emptyDir": {} }]));
        assert_eq!(spec["nodeSelector"]["kubernetes.io/hostname"], "node");
        let resources = &spec["containers"][0]["resources"];
        assert_eq!([&resources["requests"]["cpu"], &resources["limits"]["memory"]], ["10m", "1Gi"]);
    };
    beside(&session, "test ! -e /var/run/secrets; id -un >note", look).await;
    assert_eq!(inside(&session, "cat note").await, "sybra");

    let gaps = sybra.guarantees(None, None).unwrap();
    assert!(gaps.len() == 1 && gaps[0].detail.contains("cannot be confirmed"), "{gaps:?}");
}

#[tokio::test]
async fn the_policy_is_made_where_it_is_missing_and_refused_once_opened() {
    let rig = Rig::new(CLUSTER).await;
    let admin = rig.env().clone().with("KUBECONFIG", rig.env().get("ADMIN_KUBECONFIG").unwrap());
    let start = async |env| CLUSTER.open(rig.builder(), env).await.conversation("x").create().await;
    start(&admin).await.unwrap();
    let open_up = r#"--type merge --patch '{"spec": {"egress": [{}]}}'"#;
    rig.sh(&format!("KUBECONFIG=$ADMIN_KUBECONFIG kubectl patch netpol sybra-closed {open_up}"))
        .await;
    let error = start(&admin).await.unwrap_err();
    assert!(error.message().contains("has been changed"), "{error}");
}

#[tokio::test]
async fn a_pod_that_fits_no_node_gives_the_schedulers_reason() {
    let rig = Rig::new(CLUSTER).await;
    let sandbox = (CLUSTER.sandbox)(rig.env(), IMAGE).node_selector("pool", "none");
    let sybra = open(rig.builder(), sandbox.start_timeout(Duration::from_secs(15))).await;
    let error = rig.scripted(&sybra, "true").start().await.unwrap_err();
    assert!(error.message().contains("Unschedulable: 0/1 nodes"), "{error}");
}

#[tokio::test]
async fn work_that_the_timer_saved_outlives_an_eviction() {
    let rig = Rig::new(CLUSTER).await;
    let session = rig.scripted(&rig.sybra().await, "sleep 5; echo saved >work; sleep 600");
    let session = session.start().await.unwrap();
    let tree = session.info().await.unwrap().worktree.unwrap();
    until("the timer saves", async || tree.join("work").exists()).await;
    let name = rig.listed(&rig.label().await).await;
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": name } });
    let path = format!("/api/v1/namespaces/sybra/pods/{name}/eviction");
    rig.sh(&format!(
        "echo '{eviction}' | KUBECONFIG=$ADMIN_KUBECONFIG kubectl create --raw {path} -f -"
    ))
    .await;
    settles_as(&session, Status::Interrupted).await;
    assert!(notices(&session).await.to_lowercase().contains("evict"));
    assert_eq!(changed(&session).await, "work");
}

#[tokio::test]
async fn all_of_gits_state_goes_from_pod_to_pod() {
    const WORK: &str = r"
        git branch old; git tag -a -m one v1; git switch -qc side
        echo side >README.md; git commit -qam Side; git switch -q -
        echo ours >README.md; git commit -qam Ours
        for n in 1 2; do echo $n >stashed; git stash push -qum stash-$n; done
        git merge -q side >/dev/null || true
        echo staged >both; git add both; echo edited >both
        printf 'a\r\n' >'odd é name'; ln -s both link; mkdir dir; echo >dir/run; chmod +x dir/run";
    const LOOK: &str = r"
        git for-each-ref; git stash list; git status --branch --short; git ls-files --stage
        git rev-parse -q --verify MERGE_HEAD || true; git diff; git fsck --no-dangling
        find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 cksum; stat -c %A * dir/* 2>&1 || true";
    const MORE: &str = "
        git commit -qam Merge; git branch -qD old; git stash drop -q 'stash@{1}'
        rm -r dir link; echo file >dir; git switch -q --detach";
    let rig = Rig::new(CLUSTER).await;
    let session = rig.scripted(&rig.sybra().await, "state").create().await.unwrap();
    let left = inside(&session, &[WORK, LOOK].concat()).await;
    assert!(left.contains("UU README.md") && left.contains("stash-2"), "{left}");
    let both = inside(&session, &[LOOK, "; echo ===", MORE, LOOK].concat()).await;
    let (found, left_again) = both.split_once("\n===\n").unwrap();
    assert_eq!(found, left);
    assert_eq!(inside(&session, LOOK).await, left_again);
    assert_eq!(notices(&session).await, "");
}

/// A session of a repository with the submodule `lib`.
async fn with_submodule(rig: &Rig<Kubernetes>) -> Session {
    rig.sh(
        "git init -q ../lib; echo 1 >../lib/code; git -C ../lib add .; git -C ../lib commit -qm 1
        git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm Lib",
    )
    .await;
    rig.scripted(&rig.sybra().await, "inner").create().await.unwrap()
}

#[tokio::test]
async fn submodules_and_nested_repositories_go_from_pod_to_pod() {
    const WORK: &str = "
        save() { git -C $1 add .; git -C $1 -c user.name=A -c user.email=a@b commit -qm $2; }
        echo 2 >lib/code; save lib Two; echo 3 >lib/code; echo new >lib/new; git -C lib branch side
        for name in nested gone; do git init -q $name; echo n >$name/file; save $name One; done
        git init -q empty; git -c protocol.file.allow=always submodule -q add $PWD/nested added;";
    const LOOK: &str = "
        for name in */; do
            git -C $name rev-parse --show-prefix; git -C $name log --all --format=%H%d%s
            git -C $name status --short; git -C $name fsck --no-dangling 2>/dev/null
        done
        git status --short; ls -A *; cat lib/code";
    const MORE: &str = "
        rm -rf gone lib/new; git -C lib commit -qam Three; git -C nested gc -q; echo more >>added/file;";
    let rig = Rig::new(CLUSTER).await;
    let session = with_submodule(&rig).await;
    let left = inside(&session, &[WORK, LOOK].concat()).await;
    assert!(left.contains("Two") && left.contains("?? new"), "{left}");
    let both = inside(&session, &[LOOK, "; echo ===", MORE, LOOK].concat()).await;
    let (found, left_again) = both.split_once("\n===\n").unwrap();
    assert_eq!(found, left);
    assert_eq!(inside(&session, LOOK).await, left_again);
    assert_eq!(notices(&session).await, "");
    assert!(session.remove().await.unwrap_err().message().contains("commits in the submodule lib"));
}

#[tokio::test]
async fn a_submodule_that_changed_on_both_sides_keeps_both_versions() {
    let rig = Rig::new(CLUSTER).await;
    let session = with_submodule(&rig).await;
    let tree = session.info().await.unwrap().worktree.unwrap();
    let slow = "echo done; read -r _ || true; echo pod >lib/code; exit";
    beside(&session, slow, async { std::fs::write(tree.join("lib/code"), "user\n").unwrap() })
        .await;
    let look = "cd lib; cat code; git show $(git branch --list 'unmerged/*/files'):code";
    assert_eq!(inside(&session, look).await, "user\npod");
    assert!(notices(&session).await.contains("the repository in lib changed both"));
}

#[tokio::test]
async fn two_pods_and_the_user_overwrite_nothing() {
    let rig = Rig::new(CLUSTER).await;
    let session = rig.scripted(&rig.sybra().await, "race").create().await.unwrap();
    let tree = session.info().await.unwrap().worktree.unwrap();
    let commit = |name| format!("echo {name} >{name}; git add {name}; git commit -qm {name}");
    // Nothing that the slow pod does is brought back until its input ends.
    let slow =
        format!("echo done; read -r _ || true; {}; echo slow >README.md; exit", commit("slow"));
    let others = async {
        inside(&session, &commit("quick")).await;
        for name in ["README.md", "mine"] {
            std::fs::write(tree.join(name), "user\n").unwrap();
        }
    };
    beside(&session, &slow, others).await;

    let look = "cat quick slow mine README.md; git log -1 --format=%s
        git show $(git branch --list 'unmerged/*/files'):README.md
        git log -1 --format=%s $(git branch --list 'unmerged/*/heads/*')";
    assert_eq!(inside(&session, look).await, "quick\nslow\nuser\nuser\nquick\nslow\nslow");
    let notices = notices(&session).await;
    assert!(
        notices.contains("README.md changed both") && notices.contains("unmerged/"),
        "{notices}"
    );
}

#[tokio::test]
async fn each_pod_is_set_up_without_harm_to_the_work() {
    let rig = Rig::new(CLUSTER).await;
    let sybra = rig.sybra().await;
    rig.commit(".gitignore", "built\n.env\n").await;
    rig.sh("echo copied >.env").await;
    let setup = "echo once >>built; echo generated >made";
    let config = "copy = ['.env']\nchecks = ['test -f built']";
    rig.configure(&sybra, &[("setup.sh", setup), ("config.toml", config)]).await;
    let session = rig.scripted(&sybra, "cat made; echo edited >made").start().await.unwrap();
    assert_eq!(result(&session).await, "generated");
    assert_eq!(inside(&session, "cat built made .env").await, "once\nedited\ncopied");
    let verdicts = session.review().await.unwrap().verdicts(&["checks"]).await.unwrap();
    assert_eq!(verdicts[0].ruling, sybra::Ruling::Passed, "{verdicts:?}");
}

#[tokio::test]
async fn a_conflict_from_sync_and_a_large_file_land() {
    let rig = Rig::new(CLUSTER).await;
    rig.sh("git lfs install --skip-repo").await;
    rig.commit(".gitattributes", "*.bin filter=lfs -text\n").await;
    let work = "echo ours >README.md; echo large >a.bin; git add .; git commit -qm Ours";
    let session = rig.scripted(&rig.sybra().await, work).start().await.unwrap();
    result(&session).await;
    rig.commit("README.md", "theirs\n").await;
    assert_eq!(session.sync().await.unwrap().conflicts.len(), 1);
    let finish =
        "echo both >README.md; git commit -qam Merge; echo loose >b.bin; git log -1 --format=%P";
    assert_eq!(inside(&session, finish).await.split(' ').count(), 2);
    let approved = session.review().await.unwrap().approve_as("tester").await.unwrap();
    session.merge(&approved, Merge::squash()).await.unwrap();
    assert_eq!(rig.sh("cat README.md a.bin b.bin").await, "both\nlarge\nloose");
}
