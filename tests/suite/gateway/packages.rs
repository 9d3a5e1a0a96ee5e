//! Real package managers install, build and test in a sandbox, from a registry on loopback.

use std::path::Path;

use sybra::testing::Lab;

use super::site::Site;
use super::{configure, inside};

/// Publishes the crate `answer`, whose `IT` is 42.
pub const CRATE: &str = r#"
    mkdir -p answer-1.0.0/src an/sw
    printf '[package]\nname = "answer"\nversion = "1.0.0"\n' >answer-1.0.0/Cargo.toml
    echo 'pub const IT: u8 = 42;' >answer-1.0.0/src/lib.rs
    tar czf answer.crate answer-1.0.0
    sum=$(openssl dgst -sha256 -r answer.crate | cut -d' ' -f1)
    echo '{"dl": "http://registry.test/{crate}.crate"}' >config.json
    echo '{"name":"answer","vers":"1.0.0","deps":[],"features":{},"cksum":"'$sum'"}' >an/sw/answer"#;

/// Publishes the npm package `answer`, which exports 42.
pub const NPM_PACKAGE: &str = r#"
    mkdir package
    echo '{"name":"answer","version":"1.0.0"}' >package/package.json
    echo 'module.exports = 42' >package/index.js
    tar czf answer.tgz package
    echo '{"name":"answer","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"answer",
        "version":"1.0.0","dist":{"tarball":"http://registry.test/answer.tgz"}}}}' >answer"#;

/// The scratch home has no toolchain of its own, so the one that built this test stands in.
pub fn use_cargo(lab: &mut Lab) {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    lab.set_env("PATH", format!("{toolchain}:{}", lab.env().get("PATH").unwrap()));
}

/// Fills the registry with `publish`, and gives what `work` prints in a session that may reach it.
/// In a session that may not, the same work must fail.
async fn with_registry(mut lab: Lab, publish: &str, work: &str) -> String {
    let site = Site::start(&mut lab).await;
    lab.sh(&format!("cd ../site\n{publish}")).await;
    let sybra = lab.open().await;

    let closed = sybra.session(lab.repo(), "closed").create().await.unwrap();
    let script = sybra::backend::Command::shell(format!("set -e\n{work}"));
    let denied = closed.exec(script).output().await.unwrap();
    assert!(!denied.success() && site.requests().is_empty(), "{}", denied.text());

    configure(&lab, &sybra, "hosts = ['registry.test']").await;
    let session = sybra.session(lab.repo(), "granted").create().await.unwrap();
    inside(&session, work).await
}

#[tokio::test]
async fn cargo_fetches_builds_and_tests() {
    let work = r#"
        export CARGO_REGISTRIES_MOCK_INDEX=sparse+http://registry.test/
        cargo init -q --lib --name sample
        echo 'answer = { version = "1", registry = "mock" }' >>Cargo.toml
        echo '#[test] fn it() { assert_eq!(answer::IT, 42) }' >src/lib.rs
        cargo test --lib"#;
    let mut lab = Lab::new().await;
    use_cargo(&mut lab);
    let said = with_registry(lab, CRATE, work).await;
    assert!(said.contains("1 passed"), "{said}");
}

#[tokio::test]
async fn npm_installs_builds_and_tests() {
    let work = r#"
        echo 'registry=http://registry.test/' >.npmrc
        echo 'console.log("the answer is", require("answer"))' >source.js
        echo '{"scripts":{"build":"cp source.js built.js","test":"node built.js"}}' >package.json
        npm install --no-audit answer && npm run build && npm test || exit"#;
    let said = with_registry(Lab::new().await, NPM_PACKAGE, work).await;
    assert!(said.ends_with("the answer is 42"), "{said}");
}

#[tokio::test]
async fn pip_installs_builds_and_tests() {
    let publish = r#"
        mkdir -p answer-1.0 simple/answer
        printf '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n' \
            >answer-1.0/pyproject.toml
        cat >answer-1.0/backend.py <<'END'
import zipfile
def build_wheel(folder, *_):
    with zipfile.ZipFile(f"{folder}/answer-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("answer.py", "IT = 42")
        wheel.writestr("answer-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n")
        wheel.writestr("answer-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("answer-1.0.dist-info/RECORD", "")
    return "answer-1.0-py3-none-any.whl"
END
        tar czf answer-1.0.tar.gz answer-1.0
        echo '<a href="/answer-1.0.tar.gz">answer-1.0.tar.gz</a>' >simple/answer/index.html"#;
    let work = r#"
        python3 -m venv .venv
        .venv/bin/pip install --index-url http://registry.test/simple --trusted-host registry.test answer
        printf '>>> import answer\n>>> answer.IT\n42\n' >test.txt
        .venv/bin/python -m doctest -v test.txt"#;
    let said = with_registry(Lab::new().await, publish, work).await;
    assert!(said.ends_with("Test passed."), "{said}");
}
