//! The lines of a review, as hunks and as a patch that `git apply` takes.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Summary;
use super::classify::{Text, is_noise};
use super::leftovers::leftovers;
use super::summary::{is_named, versions};
use crate::git::{Edit, Entry, MAX_CONTENT, Objects, binary_literal, edits, quoted};
use crate::model::{
    Error, ErrorKind, FileChange, FileMode, Hunk, HunkLine, LineKind, Result, path_text,
};

/// The unchanged lines on each side of a change.
const CONTEXT: usize = 3;

/// The most lines of one leftover that a patch lists unasked.
const LEFTOVER_LINES: usize = 200;

/// The largest patch.
const MAX_PATCH: usize = 512 << 20;

/// How much of a review a patch holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Extent<'a> {
    /// Every file, with one line of notice for each that is collapsed or binary.
    Readable,
    /// Every file, whole.
    Full,
    /// One file, whole.
    File(&'a Path),
}

/// The hunks of one file. A binary file has none.
pub(crate) fn hunks(objects: &Objects, file: &FileChange) -> Result<Vec<Hunk>> {
    let [old, new] = versions(file);
    let text = read(objects, file, old.as_ref(), new.as_ref())?;
    let mut hunks = Vec::new();
    if !file.binary {
        walk_hunks(&text, |header, lines| {
            let lines = lines.iter().map(|line| HunkLine {
                kind: line.kind,
                old: line.old.map(|index| index as u32 + 1),
                new: line.new.map(|index| index as u32 + 1),
                text: String::from_utf8_lossy(line.bytes.strip_suffix(b"\n").unwrap_or(line.bytes))
                    .into_owned(),
            });
            hunks.push(Hunk { header, lines: lines.collect() });
        });
    }
    Ok(hunks)
}

/// A patch. What is not a diff comes as lines that start with `#`, which `git apply` skips.
pub(crate) fn patch(objects: &Objects, summary: &Summary, extent: Extent<'_>) -> Result<Vec<u8>> {
    let mut patch = Patch { objects, extent, bytes: Vec::new() };
    match extent {
        Extent::File(path) => match summary.file(path) {
            Ok(file) => patch.file(file)?,
            Err(_) if summary.commits.iter().any(|c| patch.wants_any(&c.history_only)) => {}
            Err(unknown) => return Err(unknown),
        },
        _ => summary.files.iter().try_for_each(|file| patch.file(file))?,
    }
    patch.leftovers(summary)?;
    Ok(patch.bytes)
}

struct Patch<'a> {
    objects: &'a Objects,
    extent: Extent<'a>,
    bytes: Vec<u8>,
}

impl Patch<'_> {
    fn file(&mut self, file: &FileChange) -> Result<()> {
        let [old, new] = versions(file);
        let differs = file.old_id != file.new_id;
        if self.extent == Extent::Readable && differs && (file.collapsed || file.binary) {
            let FileChange { status, added, removed, .. } = file;
            let from = file.old_path.as_ref().map(|path| format!(" from {}", name("", path)));
            let size = if file.binary { "binary".into() } else { format!("+{added} -{removed}") };
            let (path, from) = (name("", &file.path), from.unwrap_or_default());
            self.line(format!("# {path}: {status}{from}, {size}, collapsed"));
            return Ok(());
        }
        let kind = |entry: &Entry| entry.mode.octal().split_at(2).0;
        if old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| kind(old) != kind(new)) {
            // Git cannot patch a file into a link or a submodule, only replace it with one.
            self.diff(file, old.as_ref(), None)?;
            return self.diff(file, None, new.as_ref());
        }
        self.diff(file, old.as_ref(), new.as_ref())
    }

    fn diff(&mut self, file: &FileChange, old: Option<&Entry>, new: Option<&Entry>) -> Result<()> {
        let was = file.old_path.as_ref().filter(|_| old.is_some()).unwrap_or(&file.path);
        let is = if new.is_some() { &file.path } else { was };
        let (a, b) = (name("a/", was), name("b/", is));
        self.line(format!("diff --git {a} {b}"));
        let same_mode = self.modes(old.map(|old| old.mode), new.map(|new| new.mode));
        if was != is {
            self.line(format!("rename from {}\nrename to {}", name("", was), name("", is)));
        }
        let ids = [old, new].map(|side| side.map(|entry| entry.id.as_str()));
        if ids[0] == ids[1] {
            return Ok(());
        }
        let none = "0".repeat(ids[0].or(ids[1]).map_or(0, str::len));
        let [old_id, new_id] = ids.map(|id| id.unwrap_or(&none));
        let mode = same_mode.map(|mode| format!(" {}", mode.octal())).unwrap_or_default();
        self.line(format!("index {old_id}..{new_id}{mode}"));

        let text = read(self.objects, file, old, new)?;
        if file.binary {
            self.line("GIT binary patch");
            self.bytes.extend(binary_literal(&text.new));
            self.bytes.extend(binary_literal(&text.old));
        } else if text.old != text.new {
            self.line(format!("--- {}\n+++ {}", label(old, a), label(new, b)));
            self.hunks(&text);
        }
        self.check_size()
    }

    /// Writes a change of mode, or returns the mode that both sides have.
    fn modes(&mut self, old: Option<FileMode>, new: Option<FileMode>) -> Option<FileMode> {
        match (old.map(FileMode::octal), new.map(FileMode::octal)) {
            (None, Some(new)) => self.line(format!("new file mode {new}")),
            (Some(old), None) => self.line(format!("deleted file mode {old}")),
            (Some(old), Some(new)) if old != new => {
                self.line(format!("old mode {old}\nnew mode {new}"))
            }
            _ => return old,
        }
        None
    }

    fn hunks(&mut self, text: &Text) {
        walk_hunks(text, |header, lines| {
            self.line(header);
            for line in lines {
                self.bytes.push(line.kind.sign() as u8);
                self.bytes.extend(line.bytes);
                if !line.bytes.ends_with(b"\n") {
                    self.line("\n\\ No newline at end of file");
                }
            }
        });
    }

    fn leftovers(&mut self, summary: &Summary) -> Result<()> {
        let commits = summary.commits.iter().filter(|commit| self.wants_any(&commit.history_only));
        let commits: Vec<_> =
            commits.map(|c| self.objects.raw_commit(&c.id)).collect::<Result<_>>()?;
        if !commits.is_empty() {
            self.line("# Added and later taken away. This lands with the commits, unless they are squashed:");
        }
        for (commit, found) in commits.iter().zip(leftovers(self.objects, summary, &commits)?) {
            for left in found {
                if !self.wants_any(&[&left.path]) {
                    continue;
                }
                let long = is_noise(&left.path) || left.lines.len() > LEFTOVER_LINES;
                let collapsed = long && self.extent == Extent::Readable;
                let notice = if collapsed { ", collapsed" } else { "" };
                self.line(format!("# {} in {}{notice}", name("", &left.path), commit.id.short()));
                for line in left.lines.iter().filter(|_| !collapsed) {
                    self.line([b"#   ", line.as_slice()].concat());
                }
            }
            self.check_size()?;
        }
        Ok(())
    }

    fn wants_any(&self, paths: &[impl AsRef<Path>]) -> bool {
        paths.iter().any(|path| match self.extent {
            Extent::File(asked) => is_named(path.as_ref(), asked),
            _ => true,
        })
    }

    fn line(&mut self, line: impl AsRef<[u8]>) {
        self.bytes.extend(line.as_ref());
        self.bytes.push(b'\n');
    }

    fn check_size(&self) -> Result<()> {
        if self.bytes.len() <= MAX_PATCH {
            return Ok(());
        }
        Err(Error::new(ErrorKind::TooLarge, format!("the patch is over {} MiB", MAX_PATCH >> 20))
            .with_hint("ask for one file at a time"))
    }
}

fn read(
    objects: &Objects,
    file: &FileChange,
    old: Option<&Entry>,
    new: Option<&Entry>,
) -> Result<Text> {
    Text::read(objects, old, new)?.ok_or_else(|| {
        let message = format!("`{}` is over {} MiB", path_text(&file.path), MAX_CONTENT >> 20);
        Error::new(ErrorKind::TooLarge, message).with_hint("look at it in the session's worktree")
    })
}

fn name(prefix: &str, path: &Path) -> String {
    quoted(&[prefix.as_bytes(), path.as_os_str().as_bytes()].concat())
}

/// A tab marks the end of a name that has spaces in it.
fn label(side: Option<&Entry>, name: String) -> String {
    match side {
        None => "/dev/null".into(),
        Some(_) if name.contains(' ') => name + "\t",
        Some(_) => name,
    }
}

/// One line of a hunk, with its positions counted from 0.
struct Line<'a> {
    kind: LineKind,
    old: Option<usize>,
    new: Option<usize>,
    bytes: &'a [u8],
}

/// Calls `visit` with the header and the lines of each hunk.
fn walk_hunks(text: &Text, mut visit: impl FnMut(String, &[Line<'_>])) {
    let (old, new) = text.lines();
    let line = |kind, at_old: Option<usize>, at_new: Option<usize>| {
        let bytes = at_old.map(|at| old[at]).or(at_new.map(|at| new[at])).unwrap_or_default();
        Line { kind, old: at_old, new: at_new, bytes }
    };
    let shared = |in_old: Range<usize>, in_new: usize| {
        in_old.zip(in_new..).map(|(old, new)| line(LineKind::Context, Some(old), Some(new)))
    };
    let near = |a: &Edit, b: &Edit| b.old.start - a.old.end <= 2 * CONTEXT;

    for group in edits(&text.old, &text.new).chunk_by(near) {
        let before = group[0].old.start.min(CONTEXT);
        let start = (group[0].old.start - before, group[0].new.start - before);
        let (mut at, mut lines) = (start, Vec::new());
        for edit in group {
            lines.extend(shared(at.0..edit.old.start, at.1));
            lines.extend(edit.old.clone().map(|at| line(LineKind::Removed, Some(at), None)));
            lines.extend(edit.new.clone().map(|at| line(LineKind::Added, None, Some(at))));
            at = (edit.old.end, edit.new.end);
        }
        let after = (old.len() - at.0).min(CONTEXT);
        lines.extend(shared(at.0..at.0 + after, at.1));
        let (from, to) = (span(start.0..at.0 + after), span(start.1..at.1 + after));
        visit(format!("@@ -{from} +{to} @@"), &lines);
    }
}

fn span(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}
