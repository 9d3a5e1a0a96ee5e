//! Programs that change the files they are given.

use super::options::{Flags, Options};
use super::{Access, Level, Shell, Word};

const RECURSIVE: Flags = Flags("rR", "recursive");

impl Shell<'_> {
    /// Judges `name` if it is such a program.
    pub(super) fn file_tool(&mut self, name: &str, args: &[Word]) -> bool {
        let flags = match name {
            "rm" | "unlink" | "rmdir" | "tee" | "chmod" => Flags::NONE,
            "cp" | "mv" | "ln" | "install" => Flags("t>m:", "target-directory> mode:"),
            "mkdir" | "mkfifo" => Flags("m:", "mode:"),
            "touch" | "truncate" => Flags("d:t:s:r<", "date: size: reference<"),
            _ => return false,
        };
        let options = flags.parse(args);
        match name {
            "rm" if deletes_many(&options) => {
                self.survey.found(Level::Red, name, "deletes many files")
            }
            "chmod"
                if options.operands.first().is_some_and(|mode| grants_privilege(&mode.text)) =>
            {
                self.survey.found(Level::Red, name, "gives others access or privileges");
            }
            _ => self.survey.found(Level::Yellow, name, "changes files"),
        }
        self.flags(name, &options);
        // A source counts as written too: its name is the name of the copy.
        options.operands.iter().for_each(|path| self.path(path, Access::Write));
        true
    }
}

fn deletes_many(options: &Options) -> bool {
    options.has(RECURSIVE) || options.operands.iter().any(|path| path.is_glob || path.is_list)
}

/// Whether `mode` sets the user or group id, or lets everyone write.
fn grants_privilege(mode: &str) -> bool {
    match u32::from_str_radix(mode, 8) {
        Ok(bits) => bits & 0o6002 != 0,
        Err(_) => {
            mode.split(',').filter_map(|clause| clause.split_once(['+', '='])).any(|(who, what)| {
                what.contains('s') || (what.contains('w') && who.contains(['o', 'a']))
            })
        }
    }
}
