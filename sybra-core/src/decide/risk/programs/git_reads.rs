//! The allowlist of git's subcommands that only read.

use super::options::Flags;
use super::readers::Operands;
use super::{Shell, Word};

const HISTORY: Flags = Flags(
    "#abcEgimpPrRstuwWzB?C?M?U?n<S:G:L:",
    "oneline graph all branches tags remotes decorate no-decorate format pretty date abbrev \
     abbrev-commit no-abbrev stat shortstat numstat dirstat summary compact-summary name-only \
     name-status raw patch no-patch unified cached staged merge-base color no-color color-words \
     color-moved word-diff check quiet exit-code diff-filter find-renames no-renames relative \
     ignore-all-space ignore-space-change ignore-blank-lines function-context minimal patience \
     histogram no-ext-diff no-textconv no-index no-prefix binary follow reverse first-parent merges \
     no-merges left-right cherry-pick count parents topo-order date-order ancestry-path not \
     full-history simplify-by-decoration max-count< skip< since: until: after: before: author: \
     committer: grep: regexp-ignore-case no-commit-id root output>",
);

const LISTING: &str = "list all remotes verbose show-current contains no-contains merged no-merged \
    points-at sort: format: color no-color";

/// Flags that make the operands of `branch` and `tag` patterns or commits, not names to create.
const LISTS: Flags = Flags("l", "list contains no-contains merged no-merged points-at");

impl Shell<'_> {
    /// Judges `name`, such as `git log`, if with `args` it is a subcommand that reads.
    pub(super) fn git_read(&mut self, name: &str, args: &[Word]) -> bool {
        let command = name.strip_prefix("git ").unwrap_or(name);
        let action = args.first().map_or("", |arg| &arg.text);
        let Some((flags, operands)) = lookup(command, action) else { return false };
        let options =
            if command == "config" { flags.parse_in_order(args) } else { flags.parse(args) };
        let only_reads = match command {
            "branch" | "tag" => {
                !options.has_unknown() && (options.operands.is_empty() || options.has(LISTS))
            }
            "remote" => options.operands.is_empty() || action == "get-url",
            "reflog" => options.operands.is_empty() || action == "show",
            "config" => {
                let is_lookup =
                    matches!(options.operands[..], [key] if key.text.contains('.') && !key.is_glob);
                let asks = options.has(Flags("l", "list get get-all get-regexp"));
                !options.has_unknown() && (is_lookup || asks || matches!(action, "get" | "list"))
            }
            _ => true,
        };
        if only_reads {
            self.read(name, &options, operands);
        }
        only_reads
    }
}

fn lookup(command: &str, action: &str) -> Option<(Flags, Operands)> {
    let flags = match (command, action) {
        ("log" | "show" | "diff" | "diff-tree" | "rev-list" | "reflog", _)
        | ("stash", "list" | "show") => HISTORY,
        ("status", _) => Flags(
            "bsvzu?",
            "short branch porcelain long verbose untracked-files ignored show-stash",
        ),
        ("blame", _) => Flags("ceflnpstwC?M?L:", "porcelain line-porcelain show-email date:"),
        ("shortlog", _) => Flags("#ens", "summary numbered email all no-merges since:"),
        ("ls-files", _) => Flags(
            "cdimostuz",
            "cached deleted modified others ignored stage unmerged exclude-standard directory \
             full-name error-unmatch eol",
        ),
        ("ls-tree", _) => Flags("dlrtz", "name-only full-tree long"),
        ("cat-file", _) => Flags("epst", ""),
        ("check-ignore", _) => Flags("nqv", "verbose quiet no-index"),
        ("rev-parse", _) => Flags(
            "q",
            "abbrev-ref short verify quiet symbolic-full-name show-toplevel show-prefix git-dir \
             git-common-dir is-inside-work-tree",
        ),
        ("describe", _) => {
            Flags("", "tags always all long dirty abbrev exact-match contains match:")
        }
        ("merge-base", _) => Flags("a", "all is-ancestor fork-point"),
        ("show-ref", _) => Flags("dqs", "head heads branches tags verify quiet hash"),
        ("for-each-ref", _) => Flags("", "format: sort: count< contains merged no-merged"),
        ("branch", _) => Flags("alrv", LISTING),
        ("tag", _) => Flags("ln?", LISTING),
        ("remote", _) => Flags("v", "verbose"),
        ("config", _) => Flags("l", "list get get-all get-regexp local show-origin bool"),
        ("worktree", "list") | ("submodule", "status") => Flags("", "porcelain recursive"),
        ("version", _) => Flags::NONE,
        ("grep", _) => {
            let flags = Flags(
                "#EFGHILPWachilnopqvwe:f<A<B<C<",
                "cached untracked line-number ignore-case word-regexp count name-only heading \
                 files-with-matches extended-regexp fixed-strings perl-regexp and or not color",
            );
            return Some((flags, Operands::Search));
        }
        _ => return None,
    };
    Some((flags, Operands::Paths))
}
