//! The files through which commands and the supervisor of a home meet. A socket would not fit a long path.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::Uid;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files::{self, Lock};
use crate::{Context, Error, Result, postgres, temporal};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Server {
    Postgres,
    Temporal,
}

impl Server {
    pub const ALL: [Self; 2] = [Self::Postgres, Self::Temporal];

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => postgres::NAME,
            Self::Temporal => temporal::NAME,
        }
    }
}

/// How a server stands with the current supervisor. A command replaces only `Failed` or no state, and the supervisor
/// only the other two, so they never write at once.
#[derive(Deserialize, Serialize)]
pub(crate) enum State {
    /// With the place of its programs.
    Wanted(OsString),
    Ready(Endpoint),
    Failed(String),
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Endpoint {
    pub address: String,
    pub ui: Option<String>,
}

/// The `servers` folder of a home.
#[derive(Debug)]
pub(crate) struct Home(pub PathBuf);

impl Home {
    pub fn open(home: &Path) -> Result<Self> {
        let folder = files::absolute(home)?.join("servers");
        // Root could go on, but would leave files that lock the owner out.
        if folder.metadata().is_ok_and(|meta| meta.uid() != Uid::effective().as_raw()) {
            return Err(Error::ForeignHome(folder));
        }
        files::own_folder(&folder, 0o700)?;
        Ok(Self(folder))
    }

    /// Commands arrive and leave one at a time, under this lock.
    pub async fn gate(&self) -> Result<Lock> {
        Lock::exclusive(&self.0.join("gate.lock")).await
    }

    /// Shared by the leases, and held exclusively by a supervisor that is stopping.
    pub fn leases(&self) -> PathBuf {
        self.0.join("leases.lock")
    }

    /// Held exclusively for the whole life of a supervisor.
    pub fn supervisor_lock(&self) -> PathBuf {
        self.0.join("supervisor.lock")
    }

    pub fn supervisor_log(&self) -> PathBuf {
        self.0.join("supervisor.log")
    }

    pub fn is_supervised(&self) -> bool {
        File::open(self.supervisor_lock()).is_ok_and(|file| Lock(file).0.try_lock_shared().is_err())
    }

    /// A home that is lost and made again has the same id, so that its workers take the unfinished tasks up. Call it
    /// under the gate.
    pub fn id(&self) -> Result<String> {
        let path = self.0.join("id");
        if let Some(id) = files::read(&path)? {
            return Ok(id);
        }
        let machine = nix::unistd::gethostname().unwrap_or_default();
        let digest =
            Sha256::new().chain_update(machine.as_encoded_bytes()).chain_update(self.0.as_os_str().as_encoded_bytes());
        let id = hex::encode(&digest.finalize()[..4]);
        files::write(&path, &id)?;
        Ok(id)
    }

    pub fn folder(&self, server: Server) -> PathBuf {
        self.0.join(match server {
            Server::Postgres => "postgres",
            Server::Temporal => "temporal",
        })
    }

    pub fn state(&self, server: Server) -> Option<State> {
        serde_json::from_slice(&fs::read(self.state_file(server)).ok()?).ok()
    }

    pub fn set_state(&self, server: Server, state: &State) -> Result<()> {
        let path = self.state_file(server);
        files::write(&path, serde_json::to_vec(state).doing("write", path.display())?)
    }

    pub fn clear_states(&self) -> Result<()> {
        Server::ALL.into_iter().try_for_each(|server| files::remove(&self.state_file(server)))
    }

    fn state_file(&self, server: Server) -> PathBuf {
        self.folder(server).with_extension("state")
    }
}
