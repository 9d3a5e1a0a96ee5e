//! A program to start, as plain data.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

/// A program, its arguments, its folder and its whole environment. Nothing is inherited.
///
/// `Display` writes the program and arguments as a shell would need them quoted.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Command {
    /// A path, or a name to look up on the command's own `PATH`.
    pub program: OsString,
    /// The arguments after the program.
    pub args: Vec<OsString>,
    /// Every variable that the program will see.
    pub env: BTreeMap<OsString, OsString>,
    /// The folder to start in. The default is the session's tree in a sandbox, and `/` outside.
    pub dir: Option<PathBuf>,
}

impl Command {
    /// `program`, with no arguments and an empty environment.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: program.into(), args: Vec::new(), env: BTreeMap::new(), dir: None }
    }

    /// `/bin/sh -c script`. Further arguments become `$1`, `$2` and so on.
    pub fn shell(script: impl Into<OsString>) -> Self {
        Self::new("/bin/sh").arg("-c").arg(script).arg("sh")
    }

    /// Adds an argument.
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable.
    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.envs([(name, value)])
    }

    /// Sets variables.
    pub fn envs(
        mut self,
        pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.env.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Sets the folder to start in.
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// The program, then its arguments.
    pub fn argv(&self) -> impl Iterator<Item = &OsString> {
        std::iter::once(&self.program).chain(&self.args)
    }

    /// This command as the last arguments of `wrapper`, which keeps its variables and folder.
    pub fn wrapped_in(self, wrapper: Self) -> Self {
        let mut wrapper = wrapper.arg(self.program).args(self.args).envs(self.env);
        wrapper.dir = self.dir.or(wrapper.dir);
        wrapper
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.argv().map(|word| word.to_string_lossy()).collect();
        let line = shlex::Quoter::new().allow_nul(true).join(words.iter().map(AsRef::as_ref));
        f.write_str(&line.map_err(|_| fmt::Error)?)
    }
}

/// Leaves out the values of variables, which can be secret.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("program", &self.program)
            .field("args", &self.args)
            .field("env", &self.env.keys())
            .field("dir", &self.dir)
            .finish()
    }
}
