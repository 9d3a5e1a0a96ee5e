//! `find`, whose arguments are a small language of tests and actions.

use super::{Access, Level, Shell, UNKNOWN, Word};

const SWITCHES: &str = "( ) ! -a -and -o -or -not -print -print0 -ls -prune -quit -empty -depth \
    -xdev -mount -true -false -readable -writable -executable";
const TESTS: &str = "-name -iname -path -ipath -wholename -regex -iregex -regextype -lname -type \
    -xtype -maxdepth -mindepth -size -perm -user -group -links -mtime -mmin -atime -amin -ctime \
    -cmin -newermt -printf";

impl Shell<'_> {
    pub(super) fn find(&mut self, args: &[Word]) {
        if args
            .iter()
            .any(|arg| arg.may_become_flag() || (arg.is_glob && arg.text.starts_with('-')))
        {
            self.survey.found(Level::Yellow, "find", "could take an argument for a flag");
        }
        let mut args = args.iter().skip_while(|arg| matches!(&*arg.text, "-H" | "-L" | "-P"));
        let mut root = None;
        while let Some(arg) = args.next() {
            let is_in = |list: &str| list.split_ascii_whitespace().any(|known| known == arg.text);
            match &*arg.text {
                _ if is_in(SWITCHES) => {}
                _ if is_in(TESTS) => args.next().into_iter().for_each(|value| self.text(value)),
                "-newer" | "-samefile" => {}
                "-delete" => self.survey.found(Level::Red, "find -delete", "deletes many files"),
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let found = format!("{}/{UNKNOWN}", root.unwrap_or("."));
                    self.find_exec(&mut args, &found);
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    args.next().into_iter().for_each(|file| self.path(file, Access::Write));
                }
                flag if flag.starts_with('-') => self.runs(&format!("find {flag}")),
                path => {
                    root.get_or_insert(path);
                    self.path(arg, Access::Read);
                }
            }
        }
    }

    /// Follows the command up to `;` or `{} +`, with `found` for each `{}`.
    fn find_exec<'w>(&mut self, args: &mut impl Iterator<Item = &'w Word>, found: &str) {
        let mut command: Vec<Word> = Vec::new();
        for arg in args {
            let ends_batch = arg.text == "+" && command.last().is_some_and(|word| word.is_list);
            if arg.text == ";" || ends_batch {
                break;
            }
            command.extend(self.filled_in(arg, "{}", found));
        }
        self.runs("find -exec");
        self.in_child(|shell| shell.run(&command));
    }

    /// `word` with each `placeholder` replaced, unless that is past the limit on work.
    pub(super) fn filled_in(&mut self, word: &Word, placeholder: &str, with: &str) -> Option<Word> {
        if !word.text.contains(placeholder) {
            return Some(word.clone());
        }
        let fits = word.text.matches(placeholder).all(|_| self.spend_on(with));
        fits.then(|| Word::list(word.text.replace(placeholder, with)))
    }
}
