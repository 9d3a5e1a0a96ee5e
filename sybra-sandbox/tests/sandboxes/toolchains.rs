//! The user's toolchains work in a jail, and what lies beside them stays out of it.

use sybra_core::HostEnv;
use sybra_sandbox::native;

use crate::rig::Rig;

/// Plants `secrets` in the user's home, checks that none can be read, and runs `script`.
async fn inside(rig: &Rig, env: HostEnv, secrets: &[&str], script: &str) -> String {
    for secret in secrets {
        rig.file(&format!("user/{secret}"), "canary");
    }
    let jail = rig.open(&*native(&env)).await;
    for secret in secrets {
        let read = rig.run(&*jail, &format!(r#"cat "$U/{secret}""#)).await;
        assert_eq!(read.text(), "", "{secret} can be read");
    }
    rig.text(&*jail, script).await
}

#[tokio::test]
async fn real_toolchains_run_with_a_private_home() {
    let (rig, env) = (Rig::new(), HostEnv::capture());
    let jail = rig.open(&*native(&env)).await;
    for (tool, script) in [
        ("cargo", "cargo new -q --vcs none app && cd app && cargo run -q --offline"),
        (
            "npm",
            r#"echo '{"scripts":{"s":"node -p 1+1"}}' > package.json && npm run -s --offline s"#,
        ),
        ("python3", "python3 -c 'import ssl, sqlite3; print(ssl.OPENSSL_VERSION)'"),
        ("git", "git --version"),
    ] {
        let Some(program) = env.which(tool) else {
            println!("skipped: there is no {tool}");
            continue;
        };
        assert_eq!(
            rig.text(&*jail, &format!("command -v {tool}")).await,
            program.to_str().unwrap()
        );
        assert_ne!(rig.text(&*jail, script).await, "");
    }
}

#[tokio::test]
async fn each_manager_finds_its_versions() {
    for (variable, root, bin, version) in [
        ("RUSTUP_HOME", ".rustup", ".cargo/bin", "toolchains/stable"),
        ("PYENV_ROOT", ".pyenv", ".pyenv/shims", "versions/3.13"),
        ("NVM_DIR", ".nvm", ".nvm/versions/node/v22/bin", "versions/node/v22"),
        ("MISE_DATA_DIR", ".local/share/mise", ".local/share/mise/shims", "installs/node/22"),
        ("ASDF_DATA_DIR", ".asdf", ".asdf/shims", "installs/node/22"),
        ("VOLTA_HOME", ".volta", ".volta/bin", "tools/image/node/22"),
        ("SDKMAN_DIR", ".sdkman", ".sdkman/candidates/java/21/bin", "candidates/java/21"),
    ] {
        let rig = Rig::new();
        rig.file(&format!("user/{root}/.git/HEAD"), "");
        rig.program(&format!("user/{root}/{version}/bin/real"), "echo works");
        rig.program(&format!("user/{bin}/rustup"), &format!(r#""${variable}/{version}/bin/real""#));
        let beside =
            ["credentials", &format!("{version}/etc/npmrc"), &format!("{version}/pip.conf")];
        let [a, b, c] = beside.map(|name| format!("{root}/{name}"));
        let secrets = [&a, &b, &c, ".cargo/credentials.toml", ".local/share/keys"];
        let script = format!(r#"rustup && ! touch "${variable}/{version}/new""#);
        assert_eq!(
            inside(&rig, rig.env(&[&format!("user/{bin}")]), &secrets, &script).await,
            "works"
        );
    }
}

#[tokio::test]
async fn the_versions_that_mise_is_set_to_are_found_without_its_settings() {
    let rig = Rig::new();
    rig.file("user/.config/mise/config.toml", "[tools]\nthing = ['22']\n[env]\nKEY = 'canary'\n");
    rig.program("user/.local/bin/mise", "");
    rig.program("user/.local/share/mise/installs/thing/22.1/bin/thing", "echo works");
    rig.link("user/.local/share/mise/installs/thing/22", "22.1");
    let script = r#"! cat "$U/.config/mise/config.toml" && thing"#;
    assert_eq!(inside(&rig, rig.env(&["user/.local/bin"]), &[], script).await, "works");

    rig.program("user/other/bin/thing", "echo the wrong one");
    let path = ["user/.local/share/mise/shims", "user/other/bin"];
    assert_eq!(inside(&rig, rig.env(&path), &[], script).await, "works");
}

#[tokio::test]
async fn links_in_local_bin_bring_their_installations() {
    let rig = Rig::new();
    let (venv, python) = ("user/.local/share/pipx/venvs/black", "user/.local/share/uv/python");
    rig.program(
        &format!("{python}/3.13.1/bin/python3"),
        r#"cat "$U"/.local/share/uv/python/3.13/lib/os"#,
    );
    rig.file(&format!("{python}/3.13.1/lib/os"), "os ");
    rig.link(&format!("{python}/3.13"), "3.13.1");
    rig.link(&format!("{venv}/bin/python"), rig.path(&format!("{python}/3.13/bin/python3")));
    rig.file(
        &format!("{venv}/pyvenv.cfg"),
        &format!("home = {}/3.13/bin\n", rig.path(python).display()),
    );
    rig.file(&format!("{venv}/lib/black"), "black ");
    rig.program(
        &format!("{venv}/bin/black"),
        &format!("cd {}; bin/python; cat lib/black", rig.path(venv).display()),
    );
    rig.link("user/.local/bin/black", rig.path(&format!("{venv}/bin/black")));

    rig.file("user/.local/lib/node_modules/dependency/index", "npm");
    rig.program(
        "user/.local/lib/node_modules/tsc/cli",
        r#"cat "$U"/.local/lib/node_modules/dep*/index"#,
    );
    rig.link("user/.local/bin/tsc", "../lib/node_modules/tsc/cli");
    rig.link("user/.local/bin/key", "../../.ssh/key");

    let secrets =
        [".local/bin/.env", ".local/share/keys", ".local/share/uv/credentials", ".ssh/key"];
    let text = inside(&rig, rig.env(&["user/.local/bin"]), &secrets, "black; tsc").await;
    assert_eq!(text, "os black npm");
}

#[tokio::test]
async fn installations_are_shown_without_their_settings_and_data() {
    let rig = Rig::new();
    for (prefix, needed) in [
        ("brew", "Cellar/jq/1.8/lib/jq"),
        ("conda", "conda-meta/history"),
        ("sdk/go", "src/runtime/extern.go"),
        ("jdk", "lib/jrt-fs.jar"),
    ] {
        rig.file(&format!("user/{prefix}/{needed}"), "1");
        rig.program(&format!("user/{prefix}/bin/tool"), &format!(r#"cat "$U/{prefix}/{needed}""#));
    }
    rig.file("user/brew/.git/HEAD", "");
    rig.program("user/go/bin/tool", "printf 1");
    let env = rig.env(&["user/brew/bin", "user/conda/bin", "user/sdk/go/bin", "user/go/bin"]);
    let env = env.with("JAVA_HOME", rig.path("user/jdk")).with("GOROOT", rig.path("user"));
    let secrets =
        ["brew/etc/npmrc", "brew/var/db", "conda/.condarc", "conda/pkgs/urls", "go/src/work"];
    let script = r#"for at in brew conda sdk/go go; do "$U/$at/bin/tool"; done; "$JAVA_HOME/bin/tool"; echo $GOROOT"#;
    assert_eq!(inside(&rig, env, &secrets, script).await, "11111");
}

#[tokio::test]
async fn a_project_on_path_gives_only_its_programs() {
    let rig = Rig::new();
    rig.file("user/app/.git/HEAD", "");
    rig.program("user/app/bin/a", "printf a");
    rig.program("user/app/service/bin/b", "printf b");
    rig.program("user/app/node_modules/c/cli", "printf c");
    rig.link("user/app/node_modules/.bin/c", "../c/cli");
    rig.file("user/app/.venv/pyvenv.cfg", "");
    rig.file("user/app/.venv/lib/d", "d");
    rig.program("user/app/.venv/bin/d", r#"cat "$VIRTUAL_ENV/lib/d""#);
    let path = [
        "user/app/bin",
        "user/app/service/bin",
        "user/app/node_modules/.bin",
        "user/app/.venv/bin",
    ];
    let env = rig.env(&path).with("VIRTUAL_ENV", rig.path("user/app/.venv"));
    let secrets = ["app/.env", "app/lib/source", "app/service/lib/source", "app/.venv/pip.conf"];
    assert_eq!(inside(&rig, env, &secrets, "a; b; c; d").await, "abcd");
}

#[tokio::test]
async fn broad_folders_are_left_off_the_path() {
    let rig = Rig::new();
    rig.link("alias", "user");
    rig.program("user/tool", "");
    let env =
        rig.env(&["user", "alias", "", "/", "/tmp", "user/.local", "user/.cargo", "user/gone"]);
    let secrets = ["notes", ".local/lib/a", ".cargo/credentials.toml"];
    let path = inside(&rig, env, &secrets, r#"! test -r "$U/tool" && echo $PATH"#).await;
    assert_eq!(path, "/usr/local/bin:/usr/bin:/bin");
}

#[tokio::test]
async fn a_profile_is_followed_through_its_links() {
    let rig = Rig::new();
    rig.program("store/abc-git/bin/git", r#"exec "$U/../store/abc-git/libexec/git-core/helper""#);
    rig.program("store/abc-git/libexec/git-core/helper", "echo first");
    rig.link("store/profile-7/bin/git", rig.path("store/abc-git/bin/git"));
    rig.link("profiles/current", "../store/profile-7");
    rig.link("user/.nix-profile", rig.path("profiles/current"));
    assert_eq!(inside(&rig, rig.env(&["user/.nix-profile/bin"]), &["notes"], "git").await, "first");
}
