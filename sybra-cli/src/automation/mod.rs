//! The commands for tasks, projects, workflows, loops, the scheduler and the orchestrator.

mod activity;
mod fields;
mod loops;
mod order;
mod project;
mod serve;
mod task;
pub(crate) mod views;
mod workflow;

use sybra::automation::Problem;

pub(crate) use self::loops::Loop;
pub(crate) use self::order::Order;
pub(crate) use self::project::Project;
pub(crate) use self::serve::{Console, Serve};
pub(crate) use self::task::Task;
pub(crate) use self::workflow::Workflow;
use crate::app::App;
use crate::failure::Outcome;
use crate::json;

/// Reports broken files on standard error, beside a listing of the others.
fn warn_of(app: &App, problems: &[Problem]) {
    if app.out.is_json() && !problems.is_empty() {
        app.out.json_error(&json::Complaint::Problems(problems));
    }
    problems.iter().for_each(|problem| app.out.warn(&problem.to_string()));
}

fn deleted(app: &App, noun: &str, id: &str) -> Outcome {
    let line = crate::views::done(format_args!("Deleted the {noun} {id}."));
    app.out.show(&json::Deleted { deleted: id }, || [line])
}
