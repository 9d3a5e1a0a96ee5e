//! `completions` and `man`: files for a shell and for `man`, made from the definitions of the commands.

use std::path::PathBuf;

use clap::Args;
use clap_complete::Shell;

use crate::app::App;
use crate::failure::{Outcome, io_error};
use crate::json;
use crate::views::done;

/// Print a shell's completion script
///
/// For bash, add `source <(sybra completions bash)` to ~/.bashrc.
#[derive(Debug, Args)]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub async fn run(self, app: &App) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::command(), "sybra", &mut script);
        print(app, &script)
    }
}

/// Print the manual page, as for `sybra man | man -l -`
#[derive(Debug, Args)]
pub(crate) struct Man {
    /// Instead, write a page for every command into this folder
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Man {
    pub async fn run(self, app: &App) -> Outcome {
        let Some(dir) = self.dir else {
            let mut page = Vec::new();
            clap_mangen::Man::new(crate::command())
                .render(&mut page)
                .map_err(io_error("make the page"))?;
            return print(app, &page);
        };
        let written = std::fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(crate::command(), &dir));
        let dir = dir.to_string_lossy();
        written.map_err(io_error(format_args!("write to {dir}")))?;
        app.out
            .show(&json::Written { dir: &dir }, || [done(format_args!("Wrote the pages to {dir}"))])
    }
}

fn print(app: &App, text: &[u8]) -> Outcome {
    match app.out.is_json() {
        true => app.out.show(&json::Text { text: &String::from_utf8_lossy(text) }, || []),
        false => app.out.data(text),
    }
}
