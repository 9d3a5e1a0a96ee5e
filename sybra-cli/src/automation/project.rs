//! `project`: the repositories that tasks can name.

use clap::{Args, Subcommand};
use sybra::automation::{self, ProjectChange, ProjectType};

use super::views::fields;
use super::{deleted, warn_of};
use crate::app::App;
use crate::failure::Outcome;
use crate::output::style::ID;
use crate::output::{Line, table};
use crate::values::parsed;
use crate::views::heading;

/// Keep the repositories that tasks can name
#[derive(Debug, Args)]
pub(crate) struct Project {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Add a project; a folder is used where it is, and an address is cloned
    Create {
        /// The repository's address, or its folder
        #[arg(long)]
        url: String,
        /// pet or work
        #[arg(long = "type", value_name = "TYPE", default_value = "pet", value_parser = parsed::<ProjectType>)]
        kind: ProjectType,
    },
    /// List the projects
    #[command(visible_alias = "ls")]
    List,
    /// Show one project
    Get(Id),
    /// Change a project
    Update {
        #[command(flatten)]
        id: Id,
        /// pet or work
        #[arg(long = "type", value_name = "TYPE", value_parser = parsed::<ProjectType>)]
        kind: Option<ProjectType>,
        /// What to run in each new session's sandbox, with commas between the commands
        #[arg(long, value_name = "LIST", value_delimiter = ',')]
        setup_commands: Option<Vec<String>>,
    },
    /// Forget a project; its repository stays
    Delete(Id),
}

#[derive(Debug, Args)]
struct Id {
    /// The project's id
    #[arg(value_name = "OWNER/REPO")]
    id: String,
}

impl Project {
    pub async fn run(self, app: &App) -> Outcome {
        let (projects, out) = (app.automation().await?.projects(), &app.out);
        let project = match self.verb {
            Verb::Create { url, kind } => {
                let project = out.during("Fetching", projects.create(url)).await?;
                projects.update(project.id, ProjectChange::default().kind(kind)).await?
            }
            Verb::Get(Id { id }) => projects.get(id).await?,
            Verb::Update { id, kind, setup_commands } => {
                let change = kind.into_iter().fold(ProjectChange::default(), ProjectChange::kind);
                let change = setup_commands.into_iter().fold(change, ProjectChange::setup_commands);
                projects.update(id.id, change).await?
            }
            Verb::Delete(Id { id }) => {
                projects.delete(&id).await?;
                return deleted(app, "project", &id);
            }
            Verb::List => {
                let listing = projects.list().await?;
                let rows = [heading(["ID", "TYPE", "URL"])]
                    .into_iter()
                    .chain(listing.items.iter().map(row));
                out.show(&listing.items, || table(rows.collect(), out.width()))?;
                warn_of(app, &listing.problems);
                return Ok(());
            }
        };
        let details = [
            ("type", Some(project.kind.to_string())),
            ("url", Some(project.url.clone())),
            ("repository", Some(project.clone_path.display().to_string())),
            ("setup", Some(project.setup_commands.join("\n"))),
        ];
        out.show(&project, || {
            [Line::new(ID, &project.id)].into_iter().chain(fields(details, out.width()))
        })?;
        out.next([(format!("task create --project {} --title TITLE", project.id), "give it work")]);
        Ok(())
    }
}

fn row(project: &automation::Project) -> [Line; 3] {
    [Line::new(ID, &project.id), project.kind.as_str().into(), project.url.as_str().into()]
}
