//! Every command and its flags. The doc comments here are the help, and the reference in `docs/`.

mod audit;
mod cleanup;
mod exec;
pub(crate) mod inbox;
mod inspect;
mod land;
mod login;
mod manual;
mod review;
pub(crate) mod run;
mod schema;
mod setup;
mod steer;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use sybra::{Result, Session};

use crate::app::App;
use crate::automation;
use crate::failure::Outcome;

const AFTER_HELP: &str = "\
A session from start to finish:
  sybra run \"Fix the failing test\"
  sybra review ID
  sybra merge ID
  sybra rm ID

Exit codes: 0 done, 1 failed or refused, 2 wrong usage, 3 the session needs a person.
State and config.yaml are in $SYBRA_HOME, by default ~/.sybra.";

/// Run coding agents in sandboxed git worktrees, and review and land their work
#[derive(Debug, Parser)]
#[command(name = "sybra", bin_name = "sybra", version, max_term_width = 100, after_help = AFTER_HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON value, and an error as JSON on standard error
    #[arg(long, global = true, overrides_with = "json", help_heading = "Global options")]
    pub json: bool,
    /// Use the repository around DIR instead of the current folder's
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub repo: Option<PathBuf>,
}

/// Lists each command with the type that holds its arguments and runs it.
macro_rules! commands {
    ($($(#[$attribute:meta])* $name:ident($arguments:ty),)+) => {
        #[derive(Debug, Subcommand)]
        pub(crate) enum Command {
            $($(#[$attribute])* $name($arguments),)+
        }

        impl Command {
            pub async fn run(self, app: &App) -> Outcome {
                match self {
                    $(Self::$name(command) => Box::pin(command.run(app)).await,)+
                }
            }
        }
    };
}

commands! {
    Run(Box<run::Run>),
    New(run::New),
    Send(run::Send),
    Exec(exec::Exec),
    #[command(visible_alias = "list")]
    Ls(inspect::Ls),
    Ui(crate::ui::Ui),
    Show(inspect::Show),
    Path(inspect::Path),
    Logs(inspect::Logs),
    Wait(inspect::Wait),
    Attach(exec::Attach),
    Peek(exec::Peek),
    Port(exec::Port),
    Audit(audit::Audit),
    Inbox(inbox::Inbox),
    Approve(inbox::Approve),
    Reject(inbox::Reject),
    Answer(inbox::Reply),
    Interrupt(steer::Interrupt),
    Stop(steer::Stop),
    Continue(steer::Continue),
    Kill(steer::Kill),
    Export(steer::Export),
    Review(review::Review),
    Diff(review::Diff),
    Comment(review::Comment),
    Sync(land::Sync),
    Merge(land::Merge),
    Push(land::Push),
    Pr(land::Pr),
    Checkpoints(cleanup::Checkpoints),
    Rewind(cleanup::Rewind),
    Rm(cleanup::Rm),
    Restore(cleanup::Restore),
    Gc(cleanup::Gc),
    Task(Box<automation::Task>),
    Project(automation::Project),
    Workflow(automation::Workflow),
    Loop(automation::Loop),
    Serve(automation::Serve),
    Console(automation::Console),
    Init(setup::Init),
    Trust(setup::Trust),
    Login(login::Login),
    Logout(login::Logout),
    Doctor(setup::Doctor),
    Completions(manual::Completions),
    Man(manual::Man),
    Schema(schema::Schema),
}

/// The headings in the help, each with the first command under it.
const STAGES: [(&str, &str); 8] = [
    ("run", "Start"),
    ("ls", "Watch"),
    ("inbox", "Answer and steer"),
    ("review", "Review"),
    ("sync", "Land"),
    ("checkpoints", "Undo and clean up"),
    ("task", "Automate"),
    ("init", "Set up"),
];

/// Gives the help's list of commands its headings, which the parser cannot do by itself.
pub(crate) fn listed_by_stage(root: clap::Command) -> clap::Command {
    let (heading, literal) = (*root.get_styles().get_header(), *root.get_styles().get_literal());
    let mut list = String::new();
    for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
        let (name, about) = (command.get_name(), command.get_about().cloned().unwrap_or_default());
        if let Some((_, stage)) = STAGES.iter().find(|(first, _)| *first == name) {
            list += &format!("\n{heading}{stage}:{heading:#}\n");
        }
        list += &format!("  {literal}{name:<11}{literal:#}  {about}\n");
    }
    root.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n{list}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}

#[derive(Debug, Args)]
pub(crate) struct Id {
    /// The session's id or branch, or the start of either
    #[arg(value_name = "ID")]
    id: String,
}

impl Id {
    pub async fn session(&self, app: &App) -> Result<Session> {
        app.session(&self.id).await
    }
}

/// Prints the session as it now stands, and names the next step.
pub(crate) async fn report(app: &App, session: &Session) -> Outcome {
    let info = session.info().await?;
    app.out.show(&info, || [crate::views::session::standing(&info)])?;
    app.out.next(crate::views::session::next_steps(&info));
    Ok(())
}
