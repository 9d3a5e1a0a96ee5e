//! `checkpoints`, `rewind`, `rm`, `restore` and `gc`: undoing and cleaning up.

use clap::Args;
use indicatif::HumanBytes;
use sybra::{Checkpoint, GcReport, Removal, SessionId};

use super::{Id, report};
use crate::app::App;
use crate::failure::Outcome;
use crate::json;
use crate::output::style::{DIM, ID, PLAIN, YELLOW};
use crate::output::{Line, block, table};
use crate::owner::{self, Job};
use crate::views::{age, clock, count, done, heading, list};

/// The most sessions whose disk space `gc` lists.
const LARGEST: usize = 10;

/// List the snapshots taken as a session's runs settled
#[derive(Debug, Args)]
pub(crate) struct Checkpoints {
    #[command(flatten)]
    id: Id,
}

impl Checkpoints {
    pub async fn run(self, app: &App) -> Outcome {
        let (session, out) = (self.id.session(app).await?, &app.out);
        let (id, checkpoints) = (session.id(), session.checkpoints().await?);
        if checkpoints.is_empty() {
            out.say("There are no checkpoints yet: one is taken whenever a run settles.");
            return out.show(&checkpoints, || []);
        }
        let row = |it: &Checkpoint| {
            let head = Line::new(YELLOW, it.head.short()).plain(" ").plain(&it.subject);
            let files = Line::from(it.files.to_string()).dim(if it.uncommitted {
                " (uncommitted)"
            } else {
                ""
            });
            [it.number.to_string().into(), Line::new(DIM, age(it.time)), files, head]
        };
        let rows =
            [heading(["N", "AGE", "FILES", "HEAD"])].into_iter().chain(checkpoints.iter().map(row));
        out.show(&checkpoints, || table(rows.collect(), out.width()))?;
        out.next([(format!("rewind {id} N"), "go back to one")]);
        Ok(())
    }
}

/// Put a session's files and HEAD back to a checkpoint
///
/// Another checkpoint is taken first, so this can be undone. The conversation is not rewound.
#[derive(Debug, Args)]
pub(crate) struct Rewind {
    #[command(flatten)]
    id: Id,
    /// The number from `sybra checkpoints`
    #[arg(value_name = "N")]
    number: u32,
}

impl Rewind {
    pub async fn run(self, app: &App) -> Outcome {
        let (session, out) = (self.id.session(app).await?, &app.out);
        let (id, undo) =
            (session.id(), out.during("Rewinding", session.rewind(self.number)).await?);
        let value = json::Rewound { session: id, checkpoint: self.number, undo };
        out.show(&value, || [done(format_args!("Rewound to checkpoint {}", self.number))])?;
        out.next([
            (format!("review {id}"), "see what it holds now"),
            (format!("rewind {id} {undo}"), "undo this"),
        ]);
        Ok(())
    }
}

/// Remove a session's worktree and branch
///
/// It refuses while the session holds work that has not landed. A removed session can be restored
/// for 30 days by default, all but its ignored files.
#[derive(Debug, Args)]
pub(crate) struct Rm {
    #[command(flatten)]
    id: Id,
    /// Stop any run, and remove the session whatever it holds
    #[arg(long, short)]
    force: bool,
}

impl Rm {
    pub async fn run(self, app: &App) -> Outcome {
        let (session, out) = (self.id.session(app).await?, &app.out);
        let removing =
            async { if self.force { session.discard().await } else { session.remove().await } };
        let removal = out.during("Removing", removing).await?;
        if let Err(error) = owner::order::<()>(app, &Job::EmptyTrash).await {
            out.warn(&format!("the trash was not emptied: {error}; run `sybra gc`"));
        }
        out.show(&removal, || removed(&removal, out.width()))?;
        let until = format!("bring it back, until {:.10}", clock(removal.restorable_until));
        out.next([(format!("restore {}", session.id()), &*until)]);
        Ok(())
    }
}

fn removed(removal: &Removal, width: usize) -> Vec<Line> {
    let Removal { session, unlanded, ignored, kept_branch, .. } = removal;
    let notes = [
        (!unlanded.is_empty()).then(|| {
            format!("Unlanded work, which restoring brings back: {}", unlanded.join("; "))
        }),
        (!ignored.is_empty()).then(|| format!("Ignored files are not kept: {}", list(ignored))),
        kept_branch
            .as_ref()
            .map(|it| format!("The branch {it} stays, since you moved it or checked it out")),
    ];
    let notes =
        notes.into_iter().flatten().flat_map(|note| block("  ".into(), PLAIN, &note, width));
    [done("Removed ").with(ID, session)].into_iter().chain(notes).collect()
}

/// Bring back a removed session, or repair a damaged worktree
#[derive(Debug, Args)]
pub(crate) struct Restore {
    #[command(flatten)]
    id: Id,
}

impl Restore {
    pub async fn run(self, app: &App) -> Outcome {
        let session = self.id.session(app).await?;
        app.out.during("Restoring", session.restore()).await?;
        app.out.print([done("Restored")])?;
        report(app, &session).await
    }
}

/// Remove landed sessions and leftovers; finish interrupted commands
///
/// It also deletes removed sessions that are past the retention period, and reports disk use. It
/// touches nothing that Sybra did not make.
#[derive(Debug, Args)]
pub(crate) struct Gc {
    /// Report what would be collected, and delete nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Also delete the package caches, and the ignored build folders of sessions that are not running
    #[arg(long)]
    reclaim: bool,
}

impl Gc {
    pub async fn run(self, app: &App) -> Outcome {
        let mut options = sybra::Gc::default();
        options = if self.dry_run { options.dry_run() } else { options };
        options = if self.reclaim { options.reclaim() } else { options };
        let out = &app.out;
        let mut report = out.during("Collecting", app.sybra().await?.gc(options)).await?;
        out.show(&report, || collected(&report).into_iter().chain(disk_use(&report)))?;
        if let Some(last) = report.errors.pop() {
            report.errors.iter().for_each(|error| out.warn(&format!("{error:#}")));
            return Err(last.into());
        }
        out.next(match (self.dry_run, self.reclaim) {
            (true, true) => Some(("gc --reclaim".into(), "collect for real")),
            (true, false) => Some(("gc".into(), "collect for real")),
            (false, false) => {
                Some(("gc --reclaim".into(), "also delete idle sessions' build folders"))
            }
            (false, true) => Some(("ls".into(), "see what remains")),
        });
        Ok(())
    }
}

fn collected(report: &GcReport) -> Vec<Line> {
    let sessions = |ids: &[SessionId], what: &str| -> Vec<_> {
        ids.iter().map(|id| format!("session {id}, {what}")).collect()
    };
    let folders = report.reclaimed.iter().map(|it| {
        format!("{} of session {}, {}", it.path.display(), it.session, HumanBytes(it.bytes))
    });
    let spares = (report.spare_bytes > 0)
        .then(|| format!("the spare trees, {}", HumanBytes(report.spare_bytes)));
    let items = [
        sessions(&report.removed, "which holds no unlanded work"),
        report
            .ignored
            .iter()
            .map(|(id, paths)| {
                format!("the ignored files of session {id}, for good: {}", list(paths))
            })
            .collect(),
        sessions(&report.expired, "for good"),
        sessions(&report.abandoned, "whose creation was cut short"),
        report.orphans.clone(),
        folders.collect(),
        spares.into_iter().collect(),
    ]
    .concat();
    let line = |item| {
        if report.dry_run {
            format!("Would remove {item}").into()
        } else {
            done(format_args!("Removed {item}"))
        }
    };
    if items.is_empty() {
        vec!["Nothing to collect.".into()]
    } else {
        items.into_iter().map(line).collect()
    }
}

fn disk_use(report: &GcReport) -> Vec<Line> {
    let row =
        |bytes, what: Line| [Line::from(format!("{:>12}", HumanBytes(bytes).to_string())), what];
    let (largest, rest) = report.sessions.split_at(report.sessions.len().min(LARGEST));
    let mut rows: Vec<_> =
        largest.iter().map(|it| row(it.bytes, Line::new(ID, &it.session))).collect();
    if !rest.is_empty() {
        rows.push(row(
            rest.iter().map(|it| it.bytes).sum(),
            count(rest.len(), "more session").into(),
        ));
    }
    rows.push(row(report.store_bytes, "history and snapshots".into()));
    [Line::default(), Line::new(DIM, "Disk in use")]
        .into_iter()
        .chain(table(rows, usize::MAX))
        .collect()
}
