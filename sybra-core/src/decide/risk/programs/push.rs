//! Finds the branches that a `git push` would update, and refuses the protected ones.

use super::git::Setting;
use super::options::Flags;
use super::{Shell, Word};
use crate::decide::risk::wildcard;

const PUSH: Flags =
    Flags("o:P:", "push-option: repo: receive-pack! exec! recurse-submodules: prefix: tags atomic");

impl Shell<'_> {
    pub(super) fn push(&mut self, args: &[Word], settings: &[Setting]) {
        let options = PUSH.parse(args);
        self.flags("git push", &options);
        let mut refspecs: Vec<&str> = options.operands.iter().skip(1).map(|w| &*w.text).collect();
        if options.has(Flags("", "all branches mirror")) {
            refspecs.push("*");
        }
        if refspecs.is_empty() && !options.has(Flags("", "tags")) {
            refspecs.push("HEAD");
            refspecs.extend(settings.iter().filter_map(configured_refspec));
        }
        let configured = self.scope.protected_branches.iter().map(String::as_str);
        let mut protected = ["main", "master"].into_iter().chain(configured);
        let current = self.branch.as_deref();
        let hit =
            protected.find(|branch| refspecs.iter().any(|spec| updates(spec, current, branch)));
        if let Some(branch) = hit {
            self.survey.refuse_push(branch);
        }
    }
}

/// What a setting makes a push without a refspec update.
fn configured_refspec<'w>((key, value): &Setting<'w>) -> Option<&'w str> {
    match key.split_once('.')? {
        ("remote", name) if name.ends_with(".push") => Some(value),
        ("remote", name) if name.ends_with(".mirror") && *value != "false" => Some("*"),
        ("branch", name) if name.ends_with(".merge") => Some(value),
        ("push", "default") if *value == "matching" => Some("*"),
        _ => None,
    }
}

/// Whether pushing `refspec` from the branch `current` updates `branch`.
fn updates(refspec: &str, current: Option<&str>, branch: &str) -> bool {
    let refspec = refspec.trim_start_matches('+');
    let target = match refspec.rsplit_once(':') {
        Some(("", "")) => "*",
        Some((source, "")) => source,
        Some((_, target)) => target,
        None if matches!(refspec, "HEAD" | "@") => current.unwrap_or_default(),
        None => refspec,
    };
    // Some servers' file systems ignore case.
    let (target, branch) = (target.to_lowercase(), branch.to_lowercase());
    ["", "heads/", "refs/heads/"].iter().any(|at| wildcard::text(&target, &format!("{at}{branch}")))
}
