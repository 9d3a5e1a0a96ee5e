//! `schema`: JSON Schemas for programs in other languages and for editors, made from the types.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use schemars::generate::SchemaSettings;
use schemars::{json_schema, schema_for};
use serde_json::{Map, Value};
use sybra::automation::{ActivitySummary, Board, Loop, LoopRun, Problem, Project, Task, Workflow};
use sybra::{
    AuditEntry, Checkpoint, Comment, ConfigFile, Event, GcReport, Merged, Pushed, Removal,
    Repository, Request, SessionInfo, Synced,
};

use crate::app::App;
use crate::config::Config;
use crate::failure::Outcome;
use crate::json;

/// Print the JSON Schema of what Sybra prints, or of a file that it reads
#[derive(Debug, Args)]
pub(crate) struct Schema {
    /// What the schema is of
    subject: Subject,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Subject {
    /// What each command prints with --json
    Output,
    /// A line of `sybra logs --json`
    Event,
    /// config.yaml
    Config,
    /// A repository's .sybra/config.toml
    Repository,
    /// A task's front matter
    Task,
    /// A project's file
    Project,
    /// A workflow's file
    Workflow,
    /// A loop's file
    Loop,
}

impl Schema {
    pub async fn run(self, app: &App) -> Outcome {
        let schema = match self.subject {
            Subject::Output => outputs(),
            Subject::Event => printed().into_generator().into_root_schema_for::<Event>(),
            Subject::Config => schema_for!(Config),
            Subject::Repository => Repository::config_schema(),
            Subject::Task => schema_for!(Task),
            Subject::Project => schema_for!(Project),
            Subject::Workflow => schema_for!(Workflow),
            Subject::Loop => schema_for!(Loop),
        };
        app.out.data(format!("{:#}\n", schema.as_value()).as_bytes())
    }
}

fn printed() -> SchemaSettings {
    SchemaSettings::draft2020_12().for_serialize()
}

/// An object with a property for each command, and one for standard error.
fn outputs() -> schemars::Schema {
    let (mut generator, mut commands) = (printed().into_generator(), Map::new());
    macro_rules! outputs {
        ($($($command:literal)|+ => $($printed:ty),+;)+) => {$(
            let shapes = [$(generator.subschema_for::<$printed>()),+];
            let shape = match &shapes[..] {
                [only] => only.clone(),
                _ => json_schema!({ "anyOf": shapes }),
            };
            $(commands.insert($command.into(), shape.clone().into());)+
        )+};
    }
    outputs! {
        "run" | "new" | "send" | "task start" => json::Started;
        "wait" | "attach" | "restore" => SessionInfo;
        "approve" | "reject" | "answer" => SessionInfo;
        "interrupt" | "stop" | "continue" | "kill" => SessionInfo;
        "exec" => json::Executed;
        "ls" => Vec<SessionInfo>;
        "show" => json::Inspected;
        "path" => PathBuf;
        "logs" => Event;
        "peek" => json::Frame;
        "port" => json::Published;
        "audit" => Vec<AuditEntry>, json::AuditSummary;
        "inbox" => Vec<Request>;
        "export" => json::Exported;
        "review" => json::Judged;
        "diff" => json::Patch;
        "comment" => Vec<Comment>;
        "sync" => json::Done<Synced>;
        "merge" => json::Done<Merged>;
        "push" | "pr" => Pushed;
        "checkpoints" => Vec<Checkpoint>;
        "rewind" => json::Rewound;
        "rm" => Removal;
        "gc" => GcReport;
        "task create" | "task get" | "task update" | "workflow run" | "workflow act" => Task;
        "task list" => Vec<Task>;
        "task board" => Board;
        "task audit" => Vec<json::TaskActivity>, ActivitySummary;
        "project create" | "project get" | "project update" => Project;
        "project list" => Vec<Project>;
        "workflow list" => Vec<Workflow>;
        "workflow check" => Vec<Problem>;
        "loop create" | "loop enable" | "loop disable" => Loop;
        "loop list" => Vec<Loop>;
        "loop run" => LoopRun;
        "loop history" => Vec<LoopRun>;
        "task delete" | "project delete" | "loop delete" => json::Deleted;
        "serve" => json::Stopped;
        "console" => json::Started, json::Stopped;
        "init" => ConfigFile;
        "trust" => json::Trust;
        "login" => json::LoggedIn;
        "logout" => json::LoggedOut;
        "doctor" => json::Diagnosis;
        "completions" => json::Text;
        "man" => json::Text, json::Written;
        "schema" => Value;
        "stderr" => json::Complaint;
    }
    json_schema!({
        "$schema": printed().meta_schema,
        "title": "Output",
        "description": "What each command prints with `--json`. `stderr` is a line on standard error.",
        "type": "object",
        "properties": commands,
        "additionalProperties": false,
        "$defs": generator.take_definitions(true),
    })
}
