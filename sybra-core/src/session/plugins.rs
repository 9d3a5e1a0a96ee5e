//! The backends that a `Sybra` was built with, by name.

use std::sync::Arc;

use crate::backend::{Approver, Credentials, HostTool, Provider, Reviewer, Runner, Sandbox};
use crate::model::{Error, ErrorKind, Result};

pub(crate) struct Plugins {
    pub providers: Registry<dyn Provider>,
    pub sandboxes: Registry<dyn Sandbox>,
    pub runners: Registry<dyn Runner>,
    pub reviewers: Registry<dyn Reviewer>,
    pub tools: Registry<dyn HostTool>,
    pub approver: Option<Arc<dyn Approver>>,
    /// Asked in order, after the host's environment.
    pub credentials: Vec<Arc<dyn Credentials>>,
}

impl Plugins {
    pub fn new() -> Self {
        Self {
            providers: Registry::new("provider"),
            sandboxes: Registry::new("sandbox"),
            runners: Registry::new("runner"),
            reviewers: Registry::new("reviewer"),
            tools: Registry::new("host tool"),
            approver: None,
            credentials: Vec::new(),
        }
    }

    pub fn default_tools(&self) -> Vec<String> {
        let offered = self.tools.iter().filter(|tool| tool.is_offered_by_default());
        offered.map(|tool| tool.name().to_owned()).collect()
    }

    /// The names of the files and folders that hold Sybra's or an agent's settings in a repository.
    pub fn settings_names(&self) -> Vec<String> {
        let agents = self.providers.iter().flat_map(|provider| provider.settings_names());
        crate::workspace::CONFIG_FOLDERS.into_iter().chain(agents).map(String::from).collect()
    }
}

/// Backends of one trait, in the order they were registered.
pub(crate) struct Registry<T: ?Sized> {
    noun: &'static str,
    entries: Vec<(String, Arc<T>)>,
}

impl<T: ?Sized> Registry<T> {
    pub fn new(noun: &'static str) -> Self {
        Self { noun, entries: Vec::new() }
    }

    /// Adds a backend, in the place of any that has the same name.
    pub fn add(&mut self, name: String, backend: Arc<T>) {
        match self.entries.iter_mut().find(|(known, _)| *known == name) {
            Some(entry) => entry.1 = backend,
            None => self.entries.push((name, backend)),
        }
    }

    pub fn get(&self, name: &str) -> Result<Arc<T>> {
        let found = self.entries.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, backend)| backend.clone()).ok_or_else(|| {
            let error =
                Error::new(ErrorKind::NotFound, format!("there is no {} `{name}`", self.noun));
            match self.names().join(", ") {
                names if names.is_empty() => error.with_hint("register it on the builder"),
                names => error.with_hint(format!("use one of: {names}")),
            }
        })
    }

    /// The backend called `name`, or without a name the first.
    pub fn choose(&self, name: Option<&str>) -> Result<Arc<T>> {
        self.get(name.or(self.entries.first().map(|(name, _)| &**name)).unwrap_or("default"))
    }

    pub fn names(&self) -> Vec<String> {
        self.entries.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> {
        self.entries.iter().map(|(_, backend)| backend)
    }
}
