//! Which tasks wait for which.

use std::collections::{HashMap, HashSet};

use super::{Task, TaskStatus};

/// The tasks, by id.
pub(crate) struct Graph<'a>(HashMap<&'a str, &'a Task>);

impl<'a> Graph<'a> {
    pub fn new(tasks: impl IntoIterator<Item = &'a Task>) -> Self {
        Self(tasks.into_iter().map(|task| (&*task.id, task)).collect())
    }

    /// The tasks that `task` depends on and that are not done. A missing one never is.
    pub fn blockers<'t>(&self, task: &'t Task) -> impl Iterator<Item = &'t String> {
        let is_done = |id: &str| self.0.get(id).is_some_and(|it| it.status == TaskStatus::Done);
        task.depends_on.iter().filter(move |id| !is_done(id))
    }

    /// Each open task that can never start, and why.
    pub fn dead_ends(&self) -> Vec<(&'a Task, String)> {
        let circular = self.circular();
        let open = self.0.values().filter(|task| !task.status.is_closed());
        open.filter_map(|task| {
            let missing = task.depends_on.iter().find(|id| !self.0.contains_key(id.as_str()));
            let why = match missing {
                Some(id) => format!("it depends on `{id}`, which is missing or broken"),
                None if circular.contains(&*task.id) => {
                    "its dependencies go round in a circle".into()
                }
                None => return None,
            };
            Some((*task, why))
        })
        .collect()
    }

    /// Whether any of `ids` is `target`, or depends on it in any number of steps.
    pub fn leads_to(&self, ids: &[String], target: &str) -> bool {
        let (mut seen, mut queue) = (HashSet::new(), Vec::from_iter(ids));
        while let Some(id) = queue.pop() {
            if seen.insert(id.as_str()) {
                queue.extend(self.0.get(id.as_str()).into_iter().flat_map(|it| &it.depends_on));
            }
        }
        seen.contains(target)
    }

    /// The tasks that are left when all that could ever be started have been taken away.
    fn circular(&self) -> HashSet<&'a str> {
        let (mut waits, mut dependents) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (&id, &task) in &self.0 {
            for blocker in self.blockers(task).filter(|it| self.0.contains_key(it.as_str())) {
                *waits.entry(id).or_insert(0) += 1;
                dependents.entry(blocker.as_str()).or_default().push(id);
            }
        }
        let mut free: Vec<_> =
            self.0.keys().copied().filter(|id| !waits.contains_key(id)).collect();
        while let Some(id) = free.pop() {
            for dependent in dependents.remove(id).unwrap_or_default() {
                waits.entry(dependent).and_modify(|left| *left -= 1);
                free.extend((waits[dependent] == 0).then_some(dependent));
            }
        }
        waits.into_iter().filter(|(_, left)| *left > 0).map(|(id, _)| id).collect()
    }
}
