//! Follows a shell script without running it.
//!
//! [`lift`] takes out quotes and expansions, [`grammar`] parses what is left, [`syntax`] walks the
//! result, and each command's [words](word) go to [`programs`](super::programs).

mod grammar;
mod here_document;
mod lift;
mod syntax;
mod word;

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::place::{self, Access, resolve};
use super::{Level, Scope, Survey};
pub(super) use word::{UNKNOWN, Word};

/// The longest command that is read, in bytes.
const MAX_LENGTH: usize = 256 * 1024;
/// How deep blocks, wrappers and substitutions may nest.
const MAX_DEPTH: usize = 24;
/// The work allowed for one command. A step is about one token or one path.
const MAX_STEPS: usize = 100_000;
/// How many bytes of text count as one step.
const STEP_BYTES: usize = 32;
/// How many folders the shell may be thought to be in, since any `cd` can fail.
const MAX_DIRS: usize = 64;

/// Everything that `command` would do when started in `dir`.
pub(super) fn survey(command: &str, dir: &Path, scope: &Scope) -> Survey {
    let mut shell = Shell {
        scope,
        survey: Survey::default(),
        dirs: vec![scope.tree.clone()],
        earlier_dirs: Vec::new(),
        input: Input::default(),
        variables: HashMap::new(),
        branch: None,
        depth: 0,
        steps: 0,
    };
    shell.change_dir(&Word::literal(dir.to_string_lossy()));
    if command.len() > MAX_LENGTH {
        shell.give_up("it is too long");
    } else if command.contains(UNKNOWN) {
        shell.give_up("it holds a NUL");
    } else {
        shell.script(command);
    }
    if command.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
        shell.survey.note(Level::Yellow, "the command holds control characters");
    }
    if !shell.survey.has_command(|_| true) {
        shell.survey.note(Level::Yellow, "runs no program");
    }
    shell.survey
}

/// What is known of the shell at one point in a script.
pub(super) struct Shell<'a> {
    pub scope: &'a Scope,
    pub survey: Survey,
    /// Every folder that it may be in, if the last command succeeded.
    dirs: Vec<PathBuf>,
    /// Every folder that it may have left.
    earlier_dirs: Vec<PathBuf>,
    pub input: Input,
    variables: HashMap<String, Rc<str>>,
    /// The branch that the script has checked out.
    pub branch: Option<String>,
    depth: usize,
    steps: usize,
}

/// Where a command's standard input comes from.
#[derive(Clone, Debug, Default)]
pub(super) struct Input {
    /// It may be something that the script does not show.
    pub is_piped: bool,
    /// The last here-document or here-string.
    pub text: Option<Rc<str>>,
}

impl Input {
    const PIPE: Self = Self { is_piped: true, text: None };
}

/// Why a script cannot be followed, which makes it red.
type Unreadable = &'static str;

impl Shell<'_> {
    /// Follows `text` as a script.
    pub fn script(&mut self, text: &str) {
        if !self.spend_on(text) {
            return;
        }
        match lift::lift(text) {
            Ok(script) => self.lifted(&script),
            Err(why) => self.give_up(why),
        }
    }

    /// Judges the use of `word` as a path, from every folder that the shell may be in.
    pub fn path(&mut self, word: &Word, access: Access) {
        if word.is_glob
            && let Some((level, why)) = place::judge_glob(&word.text, access, self.scope)
        {
            self.survey.found(level, &word.text, why);
        }
        for index in 0..self.dirs.len() {
            let path = resolve(&self.dirs[index], Path::new(&word.text));
            if !self.spend(1 + path.as_os_str().len().max(word.text.len()) / STEP_BYTES) {
                return;
            }
            if let Some((level, why)) = place::judge(&path, access, self.scope) {
                self.survey.found(level, &word.text, why);
            }
        }
    }

    pub fn change_dir(&mut self, to: &Word) {
        self.path(to, Access::Read);
        let moved = self.dirs.iter().map(|dir| resolve(dir, Path::new(&to.text))).collect();
        let left = mem::replace(&mut self.dirs, moved);
        self.earlier_dirs.extend(left);
    }

    /// Goes back to some folder that the shell was in before.
    pub fn return_to_earlier_dir(&mut self) {
        self.may_be_in(self.earlier_dirs.clone());
    }

    fn copy_dirs(&mut self) -> Vec<PathBuf> {
        self.spend(weight(&self.dirs));
        self.dirs.clone()
    }

    fn may_be_in(&mut self, dirs: Vec<PathBuf>) {
        if self.spend(weight(&dirs)) {
            self.dirs.extend(dirs);
        }
        self.dirs.sort_unstable();
        self.dirs.dedup();
        if self.dirs.len() > MAX_DIRS {
            self.dirs.truncate(1);
            self.give_up("it changes folder too often");
        }
    }

    /// Follows `work` as another process, whose `cd` ends with it.
    pub fn in_child(&mut self, work: impl FnOnce(&mut Self)) {
        let dirs = self.copy_dirs();
        work(self);
        self.dirs = dirs;
    }

    /// Follows `work` in this process, where its `cd` may or may not last.
    pub fn perhaps(&mut self, work: impl FnOnce(&mut Self)) {
        let dirs = self.copy_dirs();
        work(self);
        self.may_be_in(dirs);
    }

    /// Follows `work` one level deeper, if the limits allow.
    pub fn nested(&mut self, work: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            return self.give_up("it is nested too deeply");
        }
        if self.spend(1) {
            self.depth += 1;
            work(self);
            self.depth -= 1;
        }
    }

    /// Whether the limit on work leaves room for handling `text`.
    pub fn spend_on(&mut self, text: &str) -> bool {
        self.spend(1 + text.len() / STEP_BYTES)
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            self.give_up("it is too complex");
            // With no folder to follow, what remains ends quickly.
            self.dirs.clear();
        }
        self.steps <= MAX_STEPS
    }

    fn give_up(&mut self, why: Unreadable) {
        self.survey.note(Level::Red, format_args!("the command cannot be checked: {why}"));
    }
}

/// The steps that it takes to copy `dirs`.
fn weight(dirs: &[PathBuf]) -> usize {
    dirs.iter().map(|dir| 1 + dir.as_os_str().len() / (8 * STEP_BYTES)).sum()
}
