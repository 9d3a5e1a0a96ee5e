//! The sandbox `container`, on Podman.

use sybra::ErrorKind;
use sybra::backend::{JailSpec, Sandbox};
use sybra::sandboxes::Container;

use crate::rig::*;

const PODMAN: Engine<Container> = Engine {
    sandbox: |env, image| Container::new(env).image(image),
    list: "podman ps --all --format '{{.Names}}' --filter label=",
    running: "podman ps --quiet --filter label=",
    remove: "podman rm --force --time 0",
    no_image: "image not known",
};

pipeline!(PODMAN);

#[tokio::test]
async fn a_limit_that_the_engine_would_ignore_is_refused() {
    let rig = Rig::new(PODMAN).await;
    let mut spec = JailSpec::new(rig.home());
    spec.limits.memory = Some(1 << 30);
    let refused = Container::new(rig.env()).image(IMAGE).open(spec).await.err().unwrap();
    assert_eq!(refused.kind(), ErrorKind::Unsupported, "{refused}");
}

#[tokio::test]
async fn paths_stay_text_and_nothing_is_left_to_guarantee() {
    let rig = Rig::new(PODMAN).await;
    let builder = sybra::builder(rig.root().join(r#"a, "b": c"#), rig.env().clone());
    let sybra = PODMAN.open(builder, rig.env()).await;
    let session = sybra.conversation("paths").create().await.unwrap();
    assert!(inside(&session, "touch file; pwd").await.contains(r#"a, "b": c"#));
    assert_eq!(sybra.guarantees(None, None).unwrap(), []);
}
