//! The sandboxes that run an image, as `config.yaml` sets them up.

use sybra::testing::Turn;

use crate::machine::{Machine, assert_has, text};

#[test]
#[ignore = "scripts/test-engines runs it beside Podman"]
fn podman_runs_the_configured_image() {
    runs_the_configured_image("container");
}

#[test]
#[ignore = "scripts/test-engines runs it beside a cluster"]
fn cluster_runs_the_configured_image() {
    runs_the_configured_image("kubernetes");
}

fn runs_the_configured_image(sandbox: &str) {
    let mut machine = Machine::new([Turn::shell("echo $FROM_IMAGE >mark"), Turn::text("Done.")]);
    machine.lab.set_env("KUBECONFIG", std::env::var_os("KUBECONFIG").unwrap_or_default());
    let choose = |image| {
        let pull = "kubernetes: {image_pull_policy: Never}";
        machine.configure(&format!("sandbox: {{image: '{image}', {pull}}}"));
    };
    choose("localhost/absent:1");
    assert_has(&machine.run(&["doctor", "--sandbox", sandbox]).exits(1).stderr, &["absent"]);

    choose("localhost/sybra-test:1");
    let id = &machine.id(&["run", "Leave a mark", "--sandbox", sandbox, "--detach"]);
    machine.ok(&["approve", &text(&machine.request()["id"])]);
    machine.ok(&["wait", id]);
    machine.ok(&["merge", id, "--yes"]);
    machine.ok(&["rm", id]);
    assert_eq!(machine.sh("cat mark"), "yes");
}
