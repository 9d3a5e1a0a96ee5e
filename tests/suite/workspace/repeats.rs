//! A snapshot of an unchanged tree is saved, and never at the price of a stale answer.

use super::*;

impl Job<'_> {
    /// Reviews the session, and says whether that took a jail.
    async fn review_takes_a_jail(&self) -> bool {
        let jails = self.tree.with_file_name("jails");
        std::fs::remove_dir_all(&jails).ok();
        self.review().await.unwrap();
        jails.exists()
    }

    /// Waits until the last snapshot is trusted.
    async fn rest(&self) {
        for _ in 0..100 {
            if !self.review_takes_a_jail().await {
                return;
            }
            tokio::time::sleep(std::time::Duration::from_millis(350)).await;
        }
        panic!("every review takes a snapshot");
    }
}

#[tokio::test]
async fn an_edit_from_outside_is_seen_though_it_keeps_the_size_and_the_date() {
    let bench = Bench::new().await;
    let job = bench.session().await;
    job.rest().await;
    job.outside("cp -p README.md ../date; echo '# Simple' >README.md; touch -r ../date README.md")
        .await;
    assert_eq!(job.changed().await, ["README.md"]);
}

#[tokio::test]
async fn only_a_folder_that_is_ignored_by_name_is_passed_over() {
    let bench = Bench::new().await;
    bench.commit(".gitignore", "/build/\n*.o\n/logs/*\n!/logs/keep\n").await;
    let job = bench.session().await;
    job.inside("mkdir build objects logs; touch build/a objects/a.o logs/a").await;
    job.rest().await;
    job.outside("touch build/b").await;
    assert!(!job.review_takes_a_jail().await);

    job.outside("touch objects/a.c").await;
    assert_eq!(job.changed().await, ["objects/a.c"]);
    job.rest().await;
    job.outside("touch logs/keep").await;
    assert_eq!(job.changed().await, ["logs/keep", "objects/a.c"]);
}

#[tokio::test]
async fn a_change_to_what_is_ignored_is_seen() {
    let bench = Bench::new().await;
    bench.sh("mkdir -p .git/info; echo /notes/ >.git/info/exclude").await;
    let job = bench.session().await;
    job.inside("mkdir notes; touch notes/a").await;
    job.rest().await;
    bench.sh(": >.git/info/exclude").await;
    assert_eq!(job.changed().await, ["notes/a"]);
}

#[tokio::test]
async fn removal_sees_work_that_changes_no_file_and_names_what_is_ignored() {
    let bench = Bench::new().await;
    bench.commit(".gitignore", "/build/\n").await;
    let job = bench.session().await;
    job.rest().await;
    job.inside("git branch aside $(git commit-tree -m Aside $(git mktree </dev/null))").await;
    job.assert_holds("aside").await;

    job.inside("git branch -D aside; mkdir build; touch build/a").await;
    job.rest().await;
    assert_eq!(job.remove().await.unwrap().ignored, ["build/"]);
}
