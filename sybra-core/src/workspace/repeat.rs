//! Telling, without a jail, that another snapshot would only repeat the last.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{Site, folders, scan};
use crate::backend::Access;
use crate::model::{ObjectId, Result};
use crate::store::blocking;

/// A file that changed this shortly before a snapshot is not trusted to be in it. A write is dated
/// when it begins, and by a clock that can be as coarse as this.
const MARGIN: Duration = Duration::from_secs(1);

/// The state that a snapshot was taken of.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    /// When the snapshot began, by the file system's clock.
    began: Duration,
    /// When the machine started. It moves if the clock is set, which makes times incomparable.
    booted: Duration,
    /// The folders that a pattern ignores, with all that is or will be in them.
    pub ignored: BTreeSet<PathBuf>,
    commit: Option<ObjectId>,
}

impl Site<'_> {
    /// Whether nothing that the last snapshot was made from has changed since.
    pub(super) async fn is_as_captured(&self) -> Result<bool> {
        let (layout, commit) = (self.layout.clone(), Some(self.record.last.commit.clone()));
        let check = move || {
            let file = std::fs::read(layout.receipt()).ok()?;
            let receipt = serde_json::from_slice::<Receipt>(&file).ok()?;
            let is_for_it =
                receipt.commit == commit && receipt.booted.abs_diff(booted()) < MARGIN / 2;
            let time = receipt.began.checked_sub(MARGIN).filter(|_| is_for_it)?;
            let others = [layout.settings(), layout.private(Access::Read).host];
            Some(
                others.iter().all(|dir| scan::is_unchanged(dir, &BTreeSet::new(), time))
                    && scan::is_unchanged(&layout.tree(), &receipt.ignored, time),
            )
        };
        blocking(move || Ok(check() == Some(true))).await
    }

    /// Voids the last receipt, and starts one for a snapshot that is about to be taken.
    pub(super) fn open_receipt(&self) -> Result<Receipt> {
        let (file, booted) = (self.layout.receipt(), booted());
        folders::replace(&file, "")?;
        let began = scan::change_time(&file).unwrap_or_default();
        Ok(Receipt { began, booted, ignored: BTreeSet::new(), commit: None })
    }

    /// Keeps the receipt, once its snapshot is on record as the last.
    pub(super) fn close_receipt(&self, receipt: Receipt) -> Result<()> {
        let receipt = Receipt { commit: Some(self.record.last.commit.clone()), ..receipt };
        folders::write(&self.layout.receipt(), serde_json::to_vec(&receipt).unwrap_or_default())
    }
}

#[expect(unsafe_code, reason = "an `Instant` cannot be compared with another process's")]
fn booted() -> Duration {
    let mut up = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `up`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut up) };
    let uptime = Duration::new(up.tv_sec as u64, up.tv_nsec as u32);
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(uptime)
}
