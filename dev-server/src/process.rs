//! A child process that does not outlive its owner. The step between `fork` and a server's `exec` is a run of the program
//! itself, since `pre_exec` is unsafe.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::{Mode, umask};
use nix::unistd;
use nix::unistd::{Pid, Uid, User};
use serde::{Deserialize, Serialize};

use crate::files::{self, POLL};
use crate::{Context, ROLE, Result};

/// How long a process gets to obey its death signal before it is killed.
const GRACE: Duration = Duration::from_secs(10);

/// Long enough for PostgreSQL to recover from a crash in the middle of a large load.
const START_PATIENCE: Duration = Duration::from_secs(300);

/// How to run a process through the launcher.
pub(crate) struct Launch<'a> {
    /// A binary that calls `supervise_if_asked`.
    pub program: &'a Path,
    /// Stays locked while the process or any of its children lives.
    pub folder: &'a Path,
    pub log: &'a Path,
    pub account: Option<Account>,
    /// Sent on drop, and by the kernel when the owner dies.
    pub death_signal: Signal,
}

impl Launch<'_> {
    /// Runs `binary` with the arguments that `configure` adds.
    pub fn spawn(&self, binary: &Path, configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<Process> {
        let orders =
            Orders { parent: Pid::this().as_raw(), death_signal: self.death_signal as i32, account: self.account };
        let log = files::new_log(self.log)?;
        let mut command = Command::new(self.program);
        command.env(ROLE, serde_json::to_string(&orders).doing("write", ROLE)?).arg(binary).current_dir(self.folder);
        command.stdin(Stdio::null()).stdout(File::try_clone(&log).doing("open", self.log.display())?).stderr(log);
        // These describe the user's other servers.
        for (name, _) in env::vars_os() {
            if name.to_str().is_some_and(|name| name.starts_with("PG") || name.starts_with("TEMPORAL_")) {
                command.env_remove(name);
            }
        }
        configure(&mut command);
        Process::spawn(command, self.death_signal).doing("run", self.program.display())
    }
}

#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
    death_signal: Signal,
    _parent_thread: mpsc::Sender<()>,
}

impl Process {
    /// The kernel sends the death signal when the parent *thread* ends, so each child has one that lasts as long as it.
    fn spawn(mut command: Command, death_signal: Signal) -> io::Result<Self> {
        let (report, spawned) = mpsc::channel();
        let (_parent_thread, dropped) = mpsc::channel();
        thread::Builder::new().name("server-parent".into()).spawn(move || {
            let _ = report.send(command.spawn());
            let _ = dropped.recv();
        })?;
        Ok(Self { child: spawned.recv().map_err(io::Error::other)??, death_signal, _parent_thread })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub async fn wait(&mut self) -> Result<ExitStatus> {
        loop {
            match self.child.try_wait().doing("wait for process", self.id())? {
                Some(status) => return Ok(status),
                None => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// Waits for `is_ready`. False if the process ends first, or takes too long.
    pub async fn becomes<F: Future<Output = bool>>(&mut self, is_ready: impl Fn() -> F) -> bool {
        let deadline = Instant::now() + START_PATIENCE;
        while self.is_running() && Instant::now() < deadline {
            if is_ready().await {
                return true;
            }
            tokio::time::sleep(POLL).await;
        }
        false
    }

    /// Sends `signal` and waits for the end. A process that outlasts `patience` is ended as on drop.
    pub async fn stop(mut self, signal: Signal, patience: Duration) {
        self.signal(signal);
        let _ = tokio::time::timeout(patience, self.wait()).await;
    }

    fn signal(&mut self, signal: Signal) {
        // Once a child is reaped its id may be another's.
        if self.is_running() {
            let _ = kill(Pid::from_raw(self.id().cast_signed()), signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.death_signal);
        let deadline = Instant::now() + GRACE;
        while self.is_running() && Instant::now() < deadline {
            thread::sleep(POLL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

// Below the ports that the kernel hands to outgoing connections, one of which could take a stopped server's place.
// The ranges are apart because the servers choose at the same time.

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

/// An argument that starts with this is a path in the server's folder, which the launcher spells so that the server can
/// reach it.
pub(crate) const IN_FOLDER: &str = "{folder}/";

/// What the launcher is told, as the value of [`ROLE`]. Its arguments are the command, and it starts in the folder.
#[derive(Deserialize, Serialize)]
pub(crate) struct Orders {
    pub parent: i32,
    pub death_signal: i32,
    pub account: Option<Account>,
}

pub(crate) fn run(orders: &str) -> Result<Infallible> {
    let orders: Orders = serde_json::from_str(orders).doing("understand", ROLE)?;
    unistd::setsid().doing("leave", "the terminal's session")?;
    // What root installs must be readable by PostgreSQL's user.
    umask(Mode::from_bits_truncate(0o022));

    // The server and its children inherit this lock, so it is free exactly when all of them are gone.
    let mut path = env::current_dir().doing("find", "the server's folder")?;
    let folder = File::open(".").doing("open", path.display())?;
    folder.lock().doing("lock", path.display())?;
    fcntl(&folder, FcntlArg::F_SETFD(FdFlag::empty())).doing("pass on", path.display())?;

    let mut arguments = env::args_os().skip(1);
    let binary = PathBuf::from(arguments.next().unwrap_or_default());
    let mut command = Command::new(&binary);
    if let Some(account) = orders.account {
        if cfg!(target_os = "linux") {
            // A path through a descriptor needs no permission on the folders above it.
            path = format!("/proc/self/fd/{}", folder.as_raw_fd()).into();
        }
        command.current_dir("/");
        become_user(account).doing("become the user", account.uid)?;
    }
    command.env_remove(ROLE).args(arguments.map(|argument| {
        let name = argument.to_str().and_then(|text| text.strip_prefix(IN_FOLDER));
        name.map(|name| OsString::from(path.join(name))).unwrap_or(argument)
    }));

    // Only now, as a change of user clears it.
    #[cfg(target_os = "linux")]
    nix::sys::signal::Signal::try_from(orders.death_signal)
        .and_then(nix::sys::prctl::set_pdeathsig)
        .doing("set", "the parent-death signal")?;
    let parent_lives = unistd::getppid().as_raw() == orders.parent;
    Err(if parent_lives { command.exec() } else { ErrorKind::Interrupted.into() }).doing("run", binary.display())
}

fn become_user(account: Account) -> nix::Result<()> {
    #[cfg(not(target_vendor = "apple"))]
    unistd::setgroups(&[])?;
    unistd::setgid(account.gid.into())?;
    unistd::setuid(account.uid.into())
}
