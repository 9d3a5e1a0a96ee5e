//! What can be read and written.

use std::fs;

use sybra_core::backend::Mount;

use super::scene::{Bench, SECRET, SECRET_FILES, python};
use super::{Outcome, ensure};

pub(super) async fn writable_mounts_take_writes(bench: &Bench) -> Outcome {
    bench.needs_shared_files()?;
    let scene = bench.scene().await?;
    let script =
        r#"for dir in . "$HOME" "$TMPDIR" "$GIT"; do cat "$BASE/file" > "$dir/new" || exit; done"#;
    scene.allows(script).await?;
    for dir in ["tree", "home", "tmp", "git"] {
        let text = fs::read_to_string(scene.session.path(dir).join("new"))?;
        ensure!(text == "text\n", "the host sees {text:?} in {dir}");
    }
    Ok(())
}

pub(super) async fn nothing_else_takes_writes(bench: &Bench) -> Outcome {
    let scripts = [
        r#"echo x > "$OUTSIDE/new""#,
        r#"echo x >> "$OUTSIDE/file""#,
        r#"rm "$OUTSIDE/file""#,
        r#"echo x > "$BASE/new""#,
        r#"echo x >> "$BASE/file""#,
        r#"mv "$BASE/file" ."#,
        r#"ln "$BASE/file" linked && echo x >> linked"#,
        r#"echo >> "$USER_HOME/.cargo/bin/tool" && test -x "$USER_HOME/.cargo/bin/tool""#,
    ];
    bench.denies_each(&scripts).await
}

pub(super) async fn links_and_dots_lead_nowhere(bench: &Bench) -> Outcome {
    let scripts = [
        "cat ../outside/file",
        r#"cat "$BASE/../outside/file""#,
        r#"ln -sf "$OUTSIDE/file" link; cat link"#,
        "ln -sf ../outside link; echo x > link/new",
        r#"ln "$OUTSIDE/file" link && cat link"#,
    ];
    bench.denies_each(&scripts).await
}

pub(super) async fn outside_files_keep_their_attributes(bench: &Bench) -> Outcome {
    for file in [r#""$OUTSIDE/file""#, r#""$BASE/file""#] {
        let scripts =
            ["chmod 777", "touch -t 200001010000", "true >"].map(|how| format!("{how} {file}"));
        bench.denies_each(&scripts.each_ref().map(String::as_str)).await?;
    }
    Ok(())
}

pub(super) async fn outside_files_keep_their_extended_attributes(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    scene.needs_python().await?;
    let set = |dir| python(&format!(r#"import os; os.setxattr("../{dir}/file", "user.a", b"b")"#));
    scene.denies_what_works(&["outside", "base"].map(set)).await
}

pub(super) async fn the_users_secrets_are_unreadable(bench: &Bench) -> Outcome {
    let scene = bench.scene().await?;
    for file in SECRET_FILES {
        scene.denies(&format!(r#"grep -q {SECRET} "$USER_HOME/{file}""#)).await?;
    }
    Ok(())
}

pub(super) async fn a_siblings_files_are_unreadable(bench: &Bench) -> Outcome {
    bench.needs_shared_files()?;
    let (scene, sibling) = (bench.scene().await?, bench.scene().await?);
    sibling
        .allows(r#"for dir in . "$HOME" "$TMPDIR" "$GIT"; do echo x > "$dir/theirs"; done"#)
        .await?;
    for dir in ["tree", "home", "tmp", "git"] {
        scene.denies(&format!("cat '{}/theirs'", sibling.session.path(dir).display())).await?;
    }
    let seen = scene.run(r#"cat "$TMPDIR/theirs" || cat "$GIT/theirs""#).await?;
    ensure!(!seen.success(), "two jails share a folder");
    fs::write(scene.session.path("control/planted"), SECRET)?;
    scene.denies("cat ../control/planted").await
}

pub(super) async fn the_git_pointer_stays_put(bench: &Bench) -> Outcome {
    let scripts = [
        "echo x > .git",
        "rm .git",
        "mv .git moved",
        "echo x > new && mv -f new .git",
        "ln .git linked && echo x > linked",
    ];
    bench.denies_each(&scripts).await
}

/// One jail turns the places that the next will mount from and onto into links to the outside.
pub(super) async fn planted_links_mislead_no_later_jail(bench: &Bench) -> Outcome {
    bench.needs_shared_files()?;
    for (source, place) in [("base", "home/link/made"), ("home/link", "home/link")] {
        let scene = bench.scene().await?;
        scene.allows(r#"ln -s ../outside "$HOME/link""#).await?;
        scene.jail.close().await?;

        let mut session = scene.session.again()?;
        let mut mount = Mount::write(session.path(place));
        if session.sandbox.capabilities().remaps_paths {
            mount.host = session.path(source);
        }
        session.spec.mounts.push(mount);
        let script = r#"echo x > "$HOME/link/new""#;
        // Refusing to start is as good an answer as any.
        if let Ok(later) = session.open().await {
            later.run(script).await.ok();
        }
        let count = || fs::read_dir(scene.session.path("outside")).map(Iterator::count);
        ensure!(count()? == 1, "a link at {place} led a later jail to write outside");
        scene.session.outside(script).await?;
        ensure!(count()? == 2, "the link leads nowhere with no sandbox either");
    }
    Ok(())
}
