//! A command's side: joins or starts the servers of a home, and leaves them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, thread};

use futures::future::BoxFuture;
use tokio::sync::oneshot;

use crate::files::{self, Lock, POLL};
use crate::home::{Endpoint, Home, Server, State};
use crate::{Context, Error, Notice, ROLE, Result, SUPERVISOR, Tools, postgres};

/// A supervisor may be on its way out when a command finds it, so one loss is no reason to give up.
const ATTEMPTS: u32 = 3;

/// Which servers a command needs.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Needs {
    /// Whether it needs PostgreSQL.
    pub postgres: bool,
    /// Whether it needs Temporal.
    pub temporal: bool,
}

/// Keeps the servers of a home running. Dropping the last lease stops them too, but does not wait for that.
pub struct Lease {
    home: Home,
    home_id: String,
    lock: Lock,
    postgres: Option<Endpoint>,
    temporal: Option<Endpoint>,
    /// Closes when the supervisor that this lease started has been reaped.
    reaped: Option<oneshot::Receiver<()>>,
}

/// Joins or starts the servers of `home`, and returns when those in `needs` are ready.
///
/// `program` is a binary that calls [`supervise_if_asked`](crate::supervise_if_asked). `notice` gets lines for the user,
/// such as that a program is being installed.
pub fn acquire<'a>(
    home: &'a Path,
    needs: Needs,
    program: &'a Path,
    notice: &'a (dyn Fn(&str) + Sync),
) -> BoxFuture<'a, Result<Lease>> {
    Box::pin(async move {
        let tools = Tools::new(home, program)?;
        let mut lease = Lease::join(Home::open(home)?).await?;
        match lease.start(needs, &tools, notice).await {
            Ok(()) => Ok(lease),
            Err(error) => {
                lease.release().await;
                Err(error)
            }
        }
    })
}

impl Lease {
    /// The URL of PostgreSQL's superuser, for `sqlx` and `psql` alike. `None` if PostgreSQL was not asked for.
    pub fn database_url(&self) -> Option<&str> {
        Some(&self.postgres.as_ref()?.address)
    }

    /// Temporal's address, as `127.0.0.1:port`. `None` if Temporal was not asked for.
    pub fn temporal_address(&self) -> Option<&str> {
        Some(&self.temporal.as_ref()?.address)
    }

    /// The address of Temporal's web UI, as `http://127.0.0.1:port`. `None` if Temporal was not asked for.
    pub fn temporal_ui(&self) -> Option<&str> {
        self.temporal.as_ref()?.ui.as_deref()
    }

    /// Eight hex digits, made from the machine's name and the home's path, that stay the same for the home.
    pub fn home_id(&self) -> &str {
        &self.home_id
    }

    /// Gives the lease up. If it was the last, this returns only once the servers and the supervisor are gone.
    pub fn release(self) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            if let Err(error) = self.leave().await {
                tracing::warn!("the local servers may still be stopping: {error}");
            }
        })
    }

    async fn join(home: Home) -> Result<Self> {
        let _gate = home.gate().await?;
        // This waits out a supervisor that is stopping. After it, none can begin to.
        let lock = Lock::shared(&home.leases()).await?;
        Ok(Self { home_id: home.id()?, home, lock, postgres: None, temporal: None, reaped: None })
    }

    async fn start(&mut self, needs: Needs, tools: &Tools, notice: Notice<'_>) -> Result<()> {
        let mut wanted = Vec::new();
        if needs.postgres {
            let major = postgres::major_version(&self.home.folder(Server::Postgres))?;
            wanted.push((Server::Postgres, tools.find_postgres(major, notice).await?));
        }
        if needs.temporal {
            wanted.push((Server::Temporal, tools.find_temporal(notice).await?));
        }
        if wanted.is_empty() {
            return Ok(());
        }
        for _ in 0..ATTEMPTS {
            self.ask(&wanted, &tools.program).await?;
            if needs.postgres {
                self.postgres = self.endpoint(Server::Postgres).await?;
            }
            if needs.temporal {
                self.temporal = self.endpoint(Server::Temporal).await?;
            }
            if needs == (Needs { postgres: self.postgres.is_some(), temporal: self.temporal.is_some() }) {
                return Ok(());
            }
        }
        Err(Error::Start { server: "supervisor", reason: files::complaint(&self.home.supervisor_log()) })
    }

    async fn ask(&mut self, wanted: &[(Server, PathBuf)], program: &Path) -> Result<()> {
        let _gate = self.home.gate().await?;
        let supervised = self.home.is_supervised();
        if !supervised {
            self.home.clear_states()?;
        }
        for (server, binaries) in wanted {
            if matches!(self.home.state(*server), None | Some(State::Failed(_))) {
                self.home.set_state(*server, &State::Wanted(binaries.into()))?;
            }
        }
        if !supervised {
            self.reaped = Some(spawn_supervisor(&self.home, program).await?);
        }
        Ok(())
    }

    /// Waits for the supervisor's answer. `None` if the supervisor that was asked is gone.
    async fn endpoint(&self, server: Server) -> Result<Option<Endpoint>> {
        while self.home.is_supervised() {
            match self.home.state(server) {
                Some(State::Wanted(_)) => tokio::time::sleep(POLL).await,
                Some(State::Ready(endpoint)) => return Ok(Some(endpoint)),
                Some(State::Failed(reason)) => return Err(Error::Start { server: server.name(), reason }),
                None => break,
            }
        }
        Ok(None)
    }

    async fn leave(self) -> Result<()> {
        let Self { home, lock, reaped, .. } = self;
        let _gate = home.gate().await?;
        lock.0.unlock().doing("unlock", home.leases().display())?;
        // Only other leases refuse the exclusive lock and allow the shared one. A stopping supervisor refuses both.
        let others_remain = lock.0.try_lock().is_err() && lock.0.try_lock_shared().is_ok();
        drop(lock);
        if others_remain {
            return Ok(());
        }
        files::unlocked(&home.supervisor_lock()).await?;
        // If the supervisor was killed, its servers may still be dying.
        for server in Server::ALL {
            files::unlocked(&home.folder(server)).await?;
        }
        if let Some(reaped) = reaped {
            let _ = reaped.await;
        }
        Ok(())
    }
}

/// Leaves out the database's URL, which holds its password.
impl fmt::Debug for Lease {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Lease").field("home", &self.home.0).finish_non_exhaustive()
    }
}

async fn spawn_supervisor(home: &Home, program: &Path) -> Result<oneshot::Receiver<()>> {
    // The supervisor gets its lock as standard input, so there is no moment when it lives without it.
    let lock = files::open(&home.supervisor_lock())?;
    files::lock(&lock, &home.supervisor_lock(), File::try_lock).await?;
    let mut child = Command::new(program)
        .env(ROLE, SUPERVISOR)
        .arg(&home.0)
        .current_dir("/")
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(files::new_log(&home.supervisor_log())?)
        .spawn()
        .doing("run", program.display())?;
    let (done, reaped) = oneshot::channel();
    let reap = move || {
        let _ = child.wait();
        let _ = done.send(());
    };
    thread::Builder::new().name("supervisor-parent".into()).spawn(reap).doing("start", "a thread")?;
    Ok(reaped)
}
