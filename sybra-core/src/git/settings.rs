//! Git's settings as a value: read from a repository, or written out as a file.

use std::collections::BTreeMap;
use std::fmt;

use super::Git;
use crate::model::Result;

/// Settings by key, in which the section and the name are in lower case. `Display` writes them as
/// a configuration file.
#[derive(Clone, Debug, Default)]
pub(crate) struct GitSettings(BTreeMap<String, String>);

impl GitSettings {
    /// The settings in force for `git`, from every file that it reads.
    pub async fn read(git: &Git) -> Result<Self> {
        let listing = git.call("config").args(["--list", "-z"]).text().await?;
        let pairs = listing.split_terminator('\0');
        Ok(pairs.map(|pair| pair.split_once('\n').unwrap_or((pair, "true"))).collect())
    }

    /// A value, unless it is unset or empty.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, key: &str) -> bool {
        let is_true = |value| gix::config::Boolean::try_from(gix::bstr::BStr::new(value));
        self.get(key).is_some_and(|value| is_true(value).is_ok_and(|on| on.0))
    }

    /// Each `x` for which there is a key `section.x.name`.
    pub fn subsections(&self, section: &str) -> Vec<&str> {
        let inner = self.0.keys().filter_map(|key| key.strip_prefix(section)?.strip_prefix('.'));
        let mut names: Vec<_> = inner.filter_map(|rest| Some(rest.rsplit_once('.')?.0)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Only the settings in these sections.
    pub fn sections(&self, names: &[&str]) -> Self {
        let is_wanted = |key: &str| key.split_once('.').is_some_and(|it| names.contains(&it.0));
        self.0.iter().filter(|(key, _)| is_wanted(key)).collect()
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.insert(key.into(), value.into());
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for GitSettings {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl fmt::Display for GitSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape =
            |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let mut open = "";
        for (key, value) in &self.0 {
            let Some((header, name)) = key.rsplit_once('.') else { continue };
            if std::mem::replace(&mut open, header) != header {
                match header.split_once('.') {
                    Some((section, inner)) => writeln!(f, "[{section} \"{}\"]", escape(inner))?,
                    None => writeln!(f, "[{header}]")?,
                }
            }
            writeln!(f, "\t{name} = \"{}\"", escape(value))?;
        }
        Ok(())
    }
}
