//! The allowlist: programs that only read, with the flags under which that is true.

use super::options::{Flags, Options};
use super::{Access, Shell, Word};

/// What a reader's operands are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operands {
    Paths,
    /// A pattern, unless a flag gave one, and then paths.
    Search,
    /// An input, and perhaps an output.
    InOut,
    Text,
}

/// Flags after which a search takes no pattern among its operands.
const GIVES_PATTERN: Flags = Flags("ef", "regexp file files type-list from-file");

/// Readers with no flag that writes or runs anything, so that a file named like one does no harm.
const TAME: [&str; 11] =
    ["ls", "cat", "head", "tail", "wc", "du", "stat", "grep", "egrep", "md5sum", "sha256sum"];

const GREP: Flags = Flags(
    "#EFGPiyvwxcLloqsbHhnTZzaIrRUe:f<m<A<B<C<",
    "extended-regexp fixed-strings basic-regexp perl-regexp regexp: file< ignore-case invert-match \
     word-regexp line-regexp count color colour files-with-matches files-without-match max-count< \
     only-matching quiet silent no-messages byte-offset with-filename no-filename line-number null \
     after-context< before-context< context text binary-files: include: exclude: exclude-dir: \
     recursive line-buffered no-group-separator version",
);

const RIPGREP: Flags = Flags(
    "0FHILNPSUabchilnopqsuvwxe:f<g:t:T:r:m<d<j<A<B<C<M<",
    "regexp: file< glob: iglob: type: type-not: type-add: type-list replace: files hidden follow \
     fixed-strings ignore-case smart-case case-sensitive word-regexp line-regexp invert-match \
     multiline multiline-dotall pcre2 text count count-matches files-with-matches \
     files-without-match only-matching quiet line-number no-line-number with-filename no-filename \
     heading no-heading column vimgrep json null pretty stats trim passthru color: sort: sortr: \
     max-count< max-depth< max-columns< max-columns-preview max-filesize< after-context< \
     before-context< context< no-ignore no-ignore-vcs no-messages no-config unrestricted version \
     pre! hostname-bin!",
);

fn lookup(name: &str) -> Option<(Flags, Operands)> {
    use Operands::{InOut, Paths, Search, Text};
    Some(match name {
        "ls" => (
            Flags(
                "1AaBbCcdFfGgHhiIkLlmnopQqRrSsTtUuvXx",
                "all almost-all color classify directory human-readable recursive reverse size \
                 sort time time-style full-time group-directories-first ignore hide inode",
            ),
            Paths,
        ),
        "cat" => (Flags("AbeEnstTuv", "number number-nonblank show-all show-ends"), Paths),
        "head" | "tail" => (Flags("#qvn<c<", "lines< bytes< quiet verbose"), Paths),
        "wc" => (Flags("clLmw", "bytes chars lines words max-line-length"), Paths),
        "nl" => (Flags("pb<n<w<v<i<s:", ""), Paths),
        "tac" | "rev" | "readlink" | "realpath" => (Flags("efmnqs", "relative-to<"), Paths),
        "stat" => (Flags("Lftc:", "format: printf: dereference"), Paths),
        "du" => (
            Flags(
                "abchkmsxd<",
                "all apparent-size human-readable summarize total max-depth< exclude:",
            ),
            Paths,
        ),
        "cut" => (Flags("sb<c<f<d:", "fields< characters< delimiter: complement"), Paths),
        "paste" => (Flags("sd:", ""), Paths),
        "column" => (Flags("ts:", ""), Paths),
        "fold" => (Flags("bsw<", ""), Paths),
        "comm" => (Flags("123", ""), Paths),
        "cmp" => (Flags("bls", "silent quiet"), Paths),
        "od" => (Flags("abcdovxA<j<N<t<", ""), Paths),
        "hexdump" => (Flags("bcCdovxn<s<", ""), Paths),
        "md5sum" | "sha1sum" | "sha256sum" | "sha512sum" | "cksum" => (Flags("bt", ""), Paths),
        "shasum" => (Flags("bta<", ""), Paths),
        "file" => (Flags("biL", "brief mime mime-type mime-encoding"), Paths),
        "base64" => (Flags("dDw<", "decode wrap<"), Paths),
        "diff" => (
            Flags(
                "abBciNpqrsuwyU<x:",
                "brief recursive unified color side-by-side new-file ignore-all-space exclude:",
            ),
            Paths,
        ),
        // `tree` reads on in `-Lo` after taking a value, so its values pass as operands.
        "tree" => (Flags("#aCdfFhinpsLIP", "dirsfirst gitignore noreport prune charset<"), Paths),
        "sort" => (
            Flags(
                "bdfghMnrsuVzk<t:o>",
                "reverse unique numeric-sort human-numeric-sort version-sort ignore-case stable \
                 key< field-separator: output> compress-program!",
            ),
            Paths,
        ),
        "uniq" => (Flags("cdDiuf<s<w<", "count repeated unique ignore-case"), InOut),

        "grep" | "egrep" | "fgrep" => (GREP, Search),
        "rg" => (RIPGREP, Search),
        "jq" => (
            Flags(
                "CMRSacejnrs",
                "raw-output compact-output slurp sort-keys null-input raw-input tab",
            ),
            Search,
        ),
        "tr" => (Flags("cCdst", ""), Text),
        "basename" | "dirname" => (Flags("as:", ""), Text),
        "which" | "type" => (Flags("apt", ""), Text),
        "pwd" => (Flags("LP", ""), Text),
        "uname" => (Flags("amnoprsv", ""), Text),
        "id" => (Flags("gGnu", ""), Text),
        "true" | "false" | ":" | "whoami" | "nproc" => (Flags::NONE, Text),
        _ => return None,
    })
}

impl Shell<'_> {
    /// Judges `name` if it is a reader.
    pub(super) fn reader(&mut self, name: &str, args: &[Word]) -> bool {
        let is_plain = match name {
            "echo" => true,
            "printf" => args.first().is_some_and(is_plain_format),
            "date" => args.iter().all(|arg| arg.text == "-u" || arg.text.starts_with('+')),
            "test" | "[" => self.test(args),
            _ => {
                let Some((flags, operands)) = lookup(name) else { return false };
                let options = match operands {
                    Operands::InOut => flags.parse_in_order(args),
                    _ => flags.parse(args),
                };
                self.read(name, &options, operands);
                if name == "jq" && args.iter().any(|arg| reads_beyond_input(&arg.text)) {
                    self.runs(name);
                }
                return true;
            }
        };
        args.iter().for_each(|arg| self.text(arg));
        if !is_plain {
            self.runs(name);
        }
        true
    }

    pub(super) fn read(&mut self, name: &str, options: &Options, operands: Operands) {
        self.flags(name, options);
        if !TAME.contains(&name) {
            self.doubt(name, options);
        }
        for (index, word) in options.operands.iter().enumerate() {
            match operands {
                Operands::Text => self.text(word),
                Operands::Search if index == 0 && !options.has(GIVES_PATTERN) => self.text(word),
                Operands::InOut if index > 0 || word.is_glob => self.path(word, Access::Write),
                _ => self.path(word, Access::Read),
            }
        }
    }

    /// Judges the files that `test` looks at, and tells whether that is all it does.
    fn test(&mut self, args: &[Word]) -> bool {
        const ON_FILES: [&str; 9] = ["-e", "-f", "-d", "-s", "-r", "-w", "-x", "-L", "-h"];
        const ON_TEXT: [&str; 8] = ["-n", "-z", "-eq", "-ne", "-lt", "-le", "-gt", "-ge"];
        for pair in args.windows(2).filter(|pair| ON_FILES.contains(&&*pair[0].text)) {
            self.path(&pair[1], Access::Read);
        }
        args.iter().all(|arg| {
            let text = &*arg.text;
            // A subscript is evaluated, and can run a command.
            let is_operand = !text.starts_with('-') && !text.contains('[') && !arg.is_glob;
            is_operand || ON_FILES.contains(&text) || ON_TEXT.contains(&text)
        })
    }
}

/// Whether `printf` only prints strings. `-v` and `%n` set variables.
fn is_plain_format(format: &Word) -> bool {
    let is_string = |spec: &str| {
        spec.trim_start_matches(|c: char| c.is_ascii_digit() || "-.".contains(c)).starts_with('s')
    };
    let is_flag = format.text.starts_with('-') || format.is_glob;
    !is_flag && format.text.replace("%%", "").split('%').skip(1).all(is_string)
}

/// Whether a `jq` filter may read the environment or other files.
fn reads_beyond_input(filter: &str) -> bool {
    let names = filter.split(|c: char| !c.is_alphanumeric() && c != '.');
    names
        .filter_map(|path| path.split('.').next())
        .any(|name| matches!(name, "env" | "ENV" | "import" | "include" | "modulemeta"))
}
