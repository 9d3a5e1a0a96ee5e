//! Sessions in real containers and pods. `scripts/test-engines` starts the engines and runs this.

/// Runs the tests of `pipeline` on one engine.
macro_rules! pipeline {
    ($engine:expr) => {
        pipeline!($engine;
            the_sandbox_conforms,
            claude_works_from_the_prompt_to_the_merge,
            an_interactive_run_is_typed_into_and_reviewed_live,
            a_lost_jail_leaves_a_conversation_to_resume,
            a_stop_keeps_the_work,
            ports_lead_in_and_out,
            what_is_missing_is_named,
            gc_reaps_what_a_killed_owner_left,
        );
    };
    ($engine:expr; $($name:ident,)+) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            crate::pipeline::$name($engine).await;
        }
    )+};
}

mod cluster;
mod measure;
mod pipeline;
mod podman;
mod rig;
mod shell;
#[path = "../suite/waiting.rs"]
mod waiting;
