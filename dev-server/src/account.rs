//! The unprivileged user that PostgreSQL runs as under root.

use std::{os::unix::fs::MetadataExt, path::Path};

use nix::unistd::{Uid, User};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};

/// The customary id of `nobody`, for container images that list no such user.
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct Account {
    pub uid: u32,
    pub gid: u32,
}

impl Account {
    /// `None` if the current user will do.
    pub fn for_postgres() -> Option<Self> {
        Uid::effective().is_root().then(|| match User::from_name("nobody") {
            Ok(Some(user)) => Self { uid: user.uid.as_raw(), gid: user.gid.as_raw() },
            _ => Self { uid: NOBODY, gid: NOBODY },
        })
    }

    /// Whether the account may pass through every part of `path` that exists.
    pub fn can_reach(self, path: &Path) -> bool {
        let Some(existing) = path.ancestors().find_map(|part| part.canonicalize().ok()) else { return false };
        existing.ancestors().all(|part| {
            part.metadata().is_ok_and(|meta| {
                let search = match (meta.uid() == self.uid, meta.gid() == self.gid) {
                    (true, _) => 0o100,
                    (false, true) => 0o010,
                    (false, false) => 0o001,
                };
                meta.mode() & search != 0
            })
        })
    }

    pub fn give(self, path: &Path) -> Result<()> {
        std::os::unix::fs::lchown(path, Some(self.uid), Some(self.gid))
            .doing("give PostgreSQL's user the ownership of", path.display())
    }
}
