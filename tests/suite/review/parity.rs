//! Reviews and merges of random histories, compared with git's own.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use sybra::{FileMode, FileStatus};

use super::*;

const CASES: usize = 16;

const NAMES: &[&str] = &["a.txt", "b.txt", "c d", "dir", "dir/x", "dir/é", "dir/sub/y", "z.sh"];

/// A shell command that changes the tree. Each line that it writes is unlike any other, so that
/// there is one right diff. It may fail, as when a file is in the way of a folder.
fn step() -> impl Strategy<Value = String> {
    let name = || proptest::sample::select(NAMES);
    (0..12u8, name(), name(), 1..20u8, any::<u32>()).prop_map(|(kind, file, other, line, seed)| {
        let prepare = format!("mkdir -p \"$(dirname '{file}')\"; rm -rf '{file}';");
        let step = match kind {
            0 | 1 => format!("{prepare} seq -f '{seed} %g' {line} >'{file}'"),
            2 | 3 => format!("sed -i '{line}s/.*/{seed}/' '{file}'"),
            4 => format!("sed -i '{line},+2d' '{file}'"),
            5 => format!("test ! -L '{file}' && printf {seed} >>'{file}'"),
            6 => format!("rm -r '{file}'"),
            7 => format!("mv '{other}' '{file}'"),
            8 => format!("test ! -L '{file}' && chmod +x '{file}'"),
            9 => format!("{prepare} ln -s nowhere-{seed} '{file}'"),
            10 => format!(r"rm -f '{file}.bin'; printf '\0\1\2\3\377{seed}' >'{file}.bin'"),
            _ => format!("git add -A; git commit -qm {seed}"),
        };
        format!("({step}) >/dev/null 2>&1 || true\n")
    })
}

fn histories(runner: &mut TestRunner, steps: std::ops::Range<usize>) -> String {
    proptest::collection::vec(step(), steps).new_tree(runner).unwrap().current().concat()
}

/// The review in the form of `git diff --raw --numstat -z`.
fn listing(review: &Review) -> String {
    let (mut raw, mut counts) = (String::new(), String::new());
    for file in review.files() {
        let [old, new] =
            [file.old_mode, file.new_mode].map(|m| m.map_or("000000", FileMode::octal));
        let path = file.path.display();
        let (status, names, counted) = match (&file.old_path, file.status) {
            (Some(old), _) => ('R', format!("{}\0{path}", old.display()), "\0"),
            (_, FileStatus::Added) => ('A', path.to_string(), ""),
            (_, FileStatus::Deleted) => ('D', path.to_string(), ""),
            _ => (if old[..2] == new[..2] { 'M' } else { 'T' }, path.to_string(), ""),
        };
        raw += &format!(":{old} {new} {status}\0{names}\0");
        let lines =
            if file.binary { "-\t-".into() } else { format!("{}\t{}", file.added, file.removed) };
        counts += &format!("{lines}\t{counted}{names}\0");
    }
    raw + &counts
}

#[tokio::test]
async fn a_review_and_its_merge_agree_with_git() {
    let mut runner = TestRunner::deterministic();
    let bench = Bench::new().await;
    let (mut landed, mut refused) = (0, 0);
    for _ in 0..CASES {
        let save = "git add -A; git commit -q --allow-empty -m Upstream";
        bench.sh(&format!("{}{save}", histories(&mut runner, 2..8))).await;
        let script = histories(&mut runner, 3..14) + "echo $$ $(git rev-parse HEAD) >>always";
        let session = bench.session(&script).await;
        let review = session.review().await.unwrap();
        let base = review.base();

        let diff = format!("git diff --cached --raw --numstat --histogram -M -z {base}");
        let strip = r"sed -zE 's/^(:[0-9]+ [0-9]+) \w+ \w+ (.)[0-9]*$/\1 \2/'";
        let theirs = work(&session, &format!("git add -A; {diff} | {strip}")).await;
        assert_eq!(listing(&review), theirs, "{script}");

        std::fs::write(bench.lab.root().join("patch"), review.full_patch().await.unwrap()).unwrap();
        let apply = "git apply --cached --whitespace=nowarn ../patch; git write-tree; git reset -q";
        let tree = bench.sh(apply).await;
        assert_eq!(tree, work(&session, "git write-tree").await, "{script}");

        bench.sh(&format!("{}{save}", histories(&mut runner, 0..4))).await;
        let trial = format!(
            "git merge-tree --write-tree main $(git commit-tree -p {base} -m T {tree}) || echo CONFLICT"
        );
        let expected = bench.sh(&trial).await;
        let how = every_strategy()[landed % 3].clone();
        match session.merge(&approve(&session).await, how).await {
            Ok(_) => {
                assert_eq!(
                    bench.sh("git status --porcelain; git rev-parse main^{tree}").await,
                    expected,
                    "{script}"
                );
                landed += 1;
            }
            Err(error) => {
                assert!(expected.ends_with("CONFLICT"), "{error}\n{script}");
                refused += 1;
            }
        }
    }
    assert!(landed > 0 && refused > 0, "{landed} landed, {refused} refused");
}
