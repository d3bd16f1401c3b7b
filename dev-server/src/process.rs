//! A child process that does not outlive its owner.

use std::{
    env,
    fs::File,
    io,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{
    ROLE,
    account::Account,
    error::{Context, Result},
    files::{self, POLL},
    launcher::Orders,
};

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
