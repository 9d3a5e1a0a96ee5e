//! Work in a jail that has only copies of its mounts, such as one on another machine.
//!
//! The session keeps its ordinary tree on the host. A script in the jail wraps what is there into a
//! parcel (`parcel.sh`) and sends a pack of what is new. A second script unwraps it in a jail of the
//! sandbox's companion, which can touch no more than an agent on the host could. It applies only the
//! differences from the parcel before, so several jails and the user can all change one session.
//! From there the work takes the usual way, as a snapshot whose pack is verified.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::OptionFuture;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::capture::Look;
use super::confined::{self, flag, patiently, script_failure};
use super::settings::{GitDir, HashFormat};
use super::source::Source;
use super::stores::MAX_PACK;
use super::{Site, Workspace, folders};
use crate::backend::{Access, Command, Mount, Sandbox};
use crate::git::relay;
use crate::model::{ObjectId, Result};
use crate::process::{Cell, socket};
use crate::store::SessionPaths;

const PARCEL: &str = concat!(include_str!("parcel.sh"), include_str!("repositories.sh"));
const STAGE: &str = concat!("{\n", include_str!("../scripts/stage.sh"), "} >\"$SHADOW/gaps\"\n");
const WRAP_WORK: &[&str] = &[
    STAGE,
    include_str!("../scripts/survey.sh"),
    include_str!("wrap_work.sh"),
    include_str!("wrap_repositories.sh"),
];
const UNWRAP_WORK: &[&str] = &[
    include_str!("unwrap_work.sh"),
    include_str!("unwrap_repositories.sh"),
    "drop_repositories\nif [ \"$old_tree\" != \"$new_tree\" ]; then\n",
    STAGE,
    include_str!("unwrap_files.sh"),
    "fi\nfollow_repositories\n",
];

/// Turns off whatever could change a file's bytes.
const VERBATIM: &str = "* -text -filter -ident -working-tree-encoding\n";

/// What is to come back from a jail.
#[derive(Clone)]
pub(crate) struct Cargo {
    pub companion: Arc<dyn Sandbox>,
    pub paths: SessionPaths,
    pub workspace: Option<Workspace>,
    /// Folders in the session's home or untracked tree, whose files come back as they are.
    pub folders: Vec<PathBuf>,
}

/// Brings one jail's work back.
pub(crate) struct Ferry {
    cargo: Cargo,
    /// The git directory that holds the parcels. Each side has its own copy.
    transit: PathBuf,
    /// The last parcel that was brought back, or else what the jail started with.
    last: Option<ObjectId>,
}

/// Whether more can be brought back afterwards.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trip {
    Regular,
    Last,
}

impl Ferry {
    /// What the jail whose folder is `scratch` must mount.
    pub fn mount(scratch: &Path) -> Mount {
        Mount::write(scratch.join("transit"))
    }

    /// The folder of the socket where that jail's holder takes requests to bring its work back.
    pub fn berth(scratch: &Path) -> PathBuf {
        scratch.join("ferry")
    }

    /// Notes what the session holds, and gives `jail` its copy of exactly that.
    pub async fn load(cargo: Cargo, jail: &Cell) -> Result<Self> {
        let mut ferry = Self { cargo, transit: Self::mount(jail.scratch()).host, last: None };
        let site = ferry.lock().await?;
        let source = OptionFuture::from(site.as_ref().map(Site::source)).await.transpose()?;
        let workspace = site.as_ref().zip(source.as_ref());
        ferry.create_transit(workspace).await?;
        let home = ferry.companion(site.as_ref()).await?;
        let first = confined::run(home, ferry.wrap(site.as_ref(), Trip::Regular), &[])
            .await?
            .text()
            .parse()?;
        jail.jail().load().await?;
        if let Some((site, source)) = workspace
            && let Some(trial) = site.filter_trial(source)
        {
            source.try_filters(jail, ferry.in_transit(trial)).await?;
        }
        drop(site);
        ferry.last = Some(first);
        Ok(ferry)
    }

    /// Undoes what has been done in `jail` to files that are not ignored.
    pub async fn tidy(&self, jail: &Cell) -> Result<()> {
        let Some(workspace) = &self.cargo.workspace else { return Ok(()) };
        let script = self.script(Some(&workspace.site().await?), &[STAGE, include_str!("tidy.sh")]);
        patiently(jail.output(script, &[])).await.and_then(confined::succeeded).map(drop)
    }

    /// Brings back what has changed in `jail` and takes a snapshot. Returns notes for the user.
    pub async fn fetch(&mut self, jail: &Cell, trip: Trip) -> Result<Vec<String>> {
        let mut site = self.lock().await?;
        let (parcel, notes) = patiently(self.carry(site.as_ref(), jail, trip)).await?;
        if let Some(site) = site.as_mut().filter(|_| self.last.as_ref() != Some(&parcel))
            && let Err(error) = site.refresh(Look::Files).await
        {
            tracing::warn!(%error, "the work is in the tree, but in no snapshot");
        }
        drop(site);
        self.last = Some(parcel);
        Ok(notes)
    }

    async fn carry(
        &self,
        site: Option<&Site<'_>>,
        jail: &Cell,
        trip: Trip,
    ) -> Result<(ObjectId, Vec<String>)> {
        let mut sender = jail.start(self.wrap(site, trip)).await?;
        let said = tokio::spawn(sender.stderr_tail());
        let output = sender.stdout.take().ok_or_else(|| script_failure(""))?;
        let (mut output, mut line) = (BufReader::new(output.take(MAX_PACK)), String::new());
        (&mut output).take(100).read_line(&mut line).await.ok();
        let Ok(parcel) = line.trim_end().parse::<ObjectId>() else {
            drop(output);
            return Err(script_failure(&said.await.unwrap_or_default()));
        };
        let mut applied = String::new();
        if self.last.as_ref() != Some(&parcel) {
            sender.stdout = Some(Box::new(output));
            let home = self.companion(site).await?;
            let unwrapped =
                async { relay(sender, home.start(self.unwrap(site, &parcel)).await?).await };
            let unwrapped = unwrapped.await;
            applied = home.close().await.and(unwrapped).and_then(confined::succeeded)?.text();
        }
        let said = said.await.unwrap_or_default();
        let notes = said.lines().chain(applied.lines()).filter_map(|it| it.strip_prefix("note "));
        Ok((parcel, notes.take(20).map(|note| format!("{note:.500}")).collect()))
    }

    fn wrap(&self, site: Option<&Site<'_>>, trip: Trip) -> Command {
        let work = if site.is_some() { WRAP_WORK.concat() } else { String::new() };
        self.script(site, &[include_str!("wrap.sh"), &work, include_str!("send.sh")])
            .env("SURVEY", flag(trip == Trip::Last))
    }

    fn unwrap(&self, site: Option<&Site<'_>>, parcel: &ObjectId) -> Command {
        let work = if site.is_some() { UNWRAP_WORK.concat() } else { String::new() };
        let jail = self.transit.parent().and_then(Path::file_name).unwrap_or_default();
        self.script(site, &[include_str!("unwrap.sh"), &work])
            .env("NEW", parcel.as_str())
            .env("ASIDE", Path::new("unmerged").join(jail))
    }

    /// A script for either side, with the transit directory as its shadow.
    fn script(&self, site: Option<&Site<'_>>, parts: &[&str]) -> Command {
        let body = [PARCEL, &parts.concat()].concat();
        let script = match site {
            Some(site @ Site { record, .. }) => site
                .script(&body)
                .envs([("LAST", record.last.head.as_str()), ("START", record.start.as_str())]),
            None => confined::script(&body).dir(&self.transit).env("STORE", &self.transit),
        };
        let last = self.last.as_ref().map_or("", ObjectId::as_str);
        self.in_transit(script).args(&self.cargo.folders).env("OLD", last)
    }

    fn in_transit(&self, script: Command) -> Command {
        script.envs(["HOME", "TMPDIR", "SHADOW"].map(|name| (name, &self.transit)))
    }

    async fn create_transit(&self, workspace: Option<(&Site<'_>, &Source)>) -> Result<()> {
        let mut format = HashFormat::Sha1;
        match workspace {
            Some((site, source)) => {
                site.shadow_git_dir(source).create(&self.transit)?;
                // With what the shadow knows of the files, they need not be read again.
                let index = site.layout.shadow(Access::Read).host.join("index");
                folders::copy_index(&index, &self.transit.join("index")).await.ok();
                format = source.format;
            }
            None => GitDir::bare(format).create(&self.transit)?,
        }
        GitDir::bare(format).file("info/attributes", VERBATIM).create(&self.transit.join("plain"))
    }

    /// A jail on the host that can change what an agent there could, and the transit directory.
    async fn companion(&self, site: Option<&Site<'_>>) -> Result<Cell> {
        let Cargo { companion, paths, .. } = &self.cargo;
        let mut mounts = vec![Mount::write(paths.home()), Mount::write(&self.transit)];
        match site {
            Some(site) => {
                site.cell(paths.jails(), [mounts, site.layout.working_mounts()].concat()).await
            }
            None => {
                mounts.push(Mount::write(paths.tree()));
                Cell::open(&**companion, paths.jails(), |spec| spec.mounts = mounts).await
            }
        }
    }

    async fn lock(&self) -> Result<Option<Site<'_>>> {
        OptionFuture::from(self.cargo.workspace.as_ref().map(Workspace::lock)).await.transpose()
    }
}

impl Workspace {
    /// Has whoever holds a jail with a copy of the tree bring its work back. The caller must not
    /// hold the workspace's lock.
    pub(super) async fn gather(&self) -> Result<()> {
        if self.sandbox.capabilities().copies_files {
            for jail in folders::children(&self.layout().paths.jails()) {
                socket::call::<()>(&Ferry::berth(&jail), &()).await.transpose()?;
            }
        }
        Ok(())
    }
}
