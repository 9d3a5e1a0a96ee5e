//! The part of a rule in brackets: a command, a path or a domain.

use std::path::Path;

use super::Mistake;
use crate::decide::risk::{Scope, resolve, wildcard};
use crate::model::Host;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Pattern {
    /// Any of these lists of words. A word that is only `*` stands for any number of words.
    Command(Vec<Vec<String>>),
    /// Components of a path, where `**` stands for any number of them.
    Path {
        components: Vec<String>,
        may_be_absolute: bool,
    },
    Domain(Host),
}

impl Pattern {
    pub fn command(text: &str) -> Result<Self, Mistake> {
        let stem = text.strip_suffix(":*");
        let words = |text| match shlex::split(text) {
            Some(words) if !words.is_empty() => Ok(words),
            _ => Err(Mistake(
                "it is not a whole command",
                "close every quote, as in Bash(echo 'a b')",
            )),
        };
        let mut forms = vec![words(text)?];
        forms.extend(stem.map(words).transpose()?);

        let unquoted = text.split(['\'', '"', '\\']).next().unwrap_or(text);
        if unquoted.contains(['&', '|', ';', '<', '>']) {
            let hint = "give each command a pattern of its own, without redirections";
            return Err(Mistake("it has more than one plain command", hint));
        }
        // `git log*` goes on to any arguments, but `rm build/*` must not take in other paths.
        if text.ends_with('*') && forms[0].last().is_some_and(|last| !last.contains('/')) {
            forms.iter_mut().for_each(|words| words.push("*".into()));
        }
        Ok(Self::Command(forms))
    }

    pub fn path(text: &str) -> Result<Self, Mistake> {
        let mut components: Vec<String> =
            text.split('/').filter(|part| !matches!(*part, "" | ".")).map(Into::into).collect();
        if text.starts_with('~') || components.iter().any(|part| part == "..") {
            let hint = "write a path from the top of the tree, like Edit(src/**)";
            return Err(Mistake("it leads outside the tree, which is always asked about", hint));
        }
        if text.contains(['{', '?']) {
            let hint = "use * and **, with one pattern for each alternative";
            return Err(Mistake("`{` and `?` are not wildcards here", hint));
        }
        if text.ends_with('/') || components.last().is_none_or(|last| !last.contains('*')) {
            components.push("**".into());
        }
        if text.starts_with('*') && !text.contains('/') {
            components.insert(0, "**".into());
        }
        Ok(Self::Path { components, may_be_absolute: text.starts_with('/') })
    }

    pub fn domain(text: &str) -> Result<Self, Mistake> {
        let host = text.strip_prefix("domain:").and_then(|host| host.parse().ok());
        let hint = "write it like WebFetch(domain:example.com) or WebFetch(domain:*.example.com)";
        host.map(Self::Domain).ok_or(Mistake("it does not name a domain", hint))
    }

    pub fn fits_command(&self, words: &[String]) -> bool {
        let Self::Command(forms) = self else { return false };
        forms.iter().any(|form| fits(form, words, "*"))
    }

    pub fn fits_path(&self, path: &Path, scope: &Scope) -> bool {
        let Self::Path { components, may_be_absolute } = self else { return false };
        let path = resolve(&scope.tree, path);
        let absolute = path.strip_prefix("/").ok().filter(|_| *may_be_absolute);
        [path.strip_prefix(&scope.tree).ok(), absolute].into_iter().flatten().any(|path| {
            fits(
                components,
                &path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>(),
                "**",
            )
        })
    }

    pub fn fits_url(&self, url: &str) -> bool {
        let Self::Domain(domain) = self else { return false };
        host_of(url).is_some_and(|host| !host.is_wildcard() && domain.covers(&host))
    }
}

/// The host of a plain web address. One with a user name or an escape in it is no [`Host`].
fn host_of(url: &str) -> Option<Host> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
    rest.split(['/', '?', '#']).next()?.parse().ok()
}

/// Whether `items` fit `pattern`, in which `any` stands for any number of them.
fn fits(pattern: &[String], items: &[impl AsRef<str>], any: &str) -> bool {
    wildcard::sequence(
        pattern,
        items,
        |part| part == any,
        |part, item| wildcard::text(part, item.as_ref()),
    )
}
