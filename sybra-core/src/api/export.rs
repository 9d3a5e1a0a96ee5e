//! Carrying a conversation over to the agent's ordinary command.

use std::path::{Component, Path};

use super::Session;
use crate::backend::{Command, Transcript};
use crate::model::{Context, Error, ErrorKind, Result};
use crate::store::{blocking, create_private_dir};

/// Prints the path of the file under `$HOME/$1` whose name ends with `$2`, a NUL, and its content.
const FETCH: &str = r#"cd "$HOME/$1" && file=$(find . -type f -name "*$2" | head -n 1) && printf '%s\0' "$file" && cat "$file""#;

impl Session {
    /// Copies the last run's conversation to where the agent's ordinary command finds it, and
    /// returns the command that resumes it there. That command runs with no sandbox and no caps.
    ///
    /// Only the conversation is copied, and never over a copy that has been continued.
    pub async fn export(&self) -> Result<Command> {
        let (engine, record) = (&self.engine, self.engine.record(&self.id).await?);
        let nothing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("session {} has no conversation to carry over", self.id),
            )
            .with_hint("let a run of an agent that saves its conversations settle first")
        };
        let run = record.runs.last().ok_or_else(nothing)?;
        let is_plain = |id: &&str| {
            id.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
                && !id.starts_with('-')
        };
        let conversation =
            run.provider_session_id.as_deref().filter(is_plain).ok_or_else(nothing)?;
        let (provider, tree) =
            (engine.plugins.providers.get(&run.options.provider)?, engine.paths(&self.id).tree());
        let (id, workdir, env) = (conversation.to_owned(), tree.clone(), engine.env.clone());
        let transcript = blocking(move || Ok(provider.transcript(&id, &workdir, &env))).await?;
        let Transcript { folder, suffix, destination, resume } = transcript.ok_or_else(nothing)?;

        let fetched = self.exec(Command::shell(FETCH).arg(folder).arg(&suffix)).output().await?;
        let end = fetched.stdout.iter().position(|byte| *byte == 0).filter(|_| fetched.success());
        let (name, content) = fetched.stdout.split_at(end.ok_or_else(nothing)?);
        let name =
            str::from_utf8(name).ok().filter(|name| name.ends_with(&suffix) && stays_inside(name));
        let (file, content) = (destination.join(name.ok_or_else(nothing)?), content[1..].to_vec());
        blocking(move || write_unless_continued(&file, &content)).await?;
        Ok(Command { dir: resume.dir.clone().or(Some(tree)), ..resume })
    }
}

fn stays_inside(name: &str) -> bool {
    Path::new(name)
        .components()
        .all(|part| matches!(part, Component::CurDir | Component::Normal(_)))
}

fn write_unless_continued(file: &Path, content: &[u8]) -> Result<()> {
    let existing = std::fs::read(file).unwrap_or_default();
    if existing.starts_with(content) {
        return Ok(());
    }
    if !content.starts_with(&existing) {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("the conversation has also gone on in {}", file.display()),
        )
        .with_hint("move that file away to replace it with this session's"));
    }
    file.parent().into_iter().try_for_each(create_private_dir)?;
    std::fs::write(file, content).on_path("write", file)
}
