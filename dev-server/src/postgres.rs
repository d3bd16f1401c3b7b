//! One PostgreSQL server.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::ports;
use crate::process::{Account, IN_FOLDER, Launch, Process};
use crate::{Context, Error, Result, Tools, files};

pub(crate) const NAME: &str = "PostgreSQL";

/// Added to a new `postgresql.conf`, where the user can change them.
const SETTINGS: &str = "
# Waybill: room for many lanes and for bulk loads.
max_connections = 300
shared_buffers = 256MB
max_wal_size = 4GB
fsync = on
";

/// Text sorts by its bytes, which no upgrade of the C library changes, but `lower` and `upper` know all of Unicode.
const CHARACTER_TYPE: &str = if cfg!(target_os = "linux") { "C.UTF-8" } else { "en_US.UTF-8" };

/// How long the last checkpoint may take. Past that, the next start recovers from the write-ahead log.
const STOP_PATIENCE: Duration = Duration::from_secs(60);

/// A PostgreSQL server with its data in a folder. It stops on drop, and on Linux when this process dies.
#[derive(Debug)]
pub struct Postgres {
    program: PathBuf,
    bin: PathBuf,
    folder: PathBuf,
    account: Option<Account>,
    settings: Vec<String>,
    port: u16,
    process: Option<Process>,
    password: Password,
}

struct Password(String);

impl std::fmt::Debug for Password {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("..")
    }
}

impl Postgres {
    /// Finds or installs PostgreSQL, and creates a database in `folder` unless one is there. The server is not yet
    /// started. The folder becomes the server's own, so give it one that holds nothing else.
    pub async fn create(tools: &Tools, folder: &Path) -> Result<Self> {
        let folder = files::absolute(folder)?;
        let bin = tools.find_postgres(major_version(&folder)?, &crate::tools::log).await?;
        Self::with_binaries(&tools.program, bin, folder).await
    }

    pub(crate) async fn with_binaries(program: &Path, bin: PathBuf, folder: PathBuf) -> Result<Self> {
        let account = Account::for_postgres();
        files::own_folder(&folder, if account.is_some() { 0o711 } else { 0o700 })?;
        files::unlocked(&folder).await?;
        let is_new = major_version(&folder)?.is_none();
        let password_file = folder.join("password");
        if is_new {
            files::write(&password_file, format!("{:032x}", rand::random::<u128>()))?;
        }
        let password = fs::read_to_string(&password_file).doing("read", password_file.display())?;
        let server = Self {
            program: program.to_owned(),
            bin,
            port: ports::choose(&folder.join("port"), ports::POSTGRES)?,
            folder,
            account,
            settings: Vec::new(),
            process: None,
            password: Password(password.trim().to_owned()),
        };
        if is_new {
            server.initialize().await?;
        }
        Ok(server)
    }

    /// Sets a parameter, as `postgres -c` does, from the next start on.
    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.settings.push(format!("{name}={value}"));
        self
    }

    /// Puts a file that only the server can read in its data folder, such as `server.key` or `pg_hba.conf`.
    pub fn write_file(&self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.folder.join("data").join(name);
        files::write(&path, content)?;
        self.give(&path)
    }

    /// Starts the server unless it runs, and waits until it takes connections. It keeps its port if that is free.
    pub async fn start(&mut self) -> Result<()> {
        if self.is_running() {
            return Ok(());
        }
        let log = self.folder.join("log");
        let (lock_file, last_pid) = (self.folder.join("data/postmaster.pid"), self.folder.join("pid"));
        for _ in 0..ports::ATTEMPTS {
            files::unlocked(&self.folder).await?;
            // The last server started here is gone, but PostgreSQL would take whatever now has its id for it.
            if files::read(&lock_file)?.as_deref().and_then(|text| text.lines().next())
                == files::read(&last_pid)?.as_deref()
            {
                files::remove(&lock_file)?;
            }
            self.port = ports::choose(&self.folder.join("port"), ports::POSTGRES)?;
            let mut process = self.launch(&log).spawn(&self.bin.join("postgres"), |command| {
                command
                    .args(["-D", &format!("{IN_FOLDER}data"), "-p", &self.port.to_string()])
                    .args(["-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories="])
                    .args(self.settings.iter().flat_map(|setting| ["-c", setting]))
            })?;
            let pid = process.id().to_string();
            files::write(&last_pid, &pid)?;
            if process.becomes(|| async { is_ready(&lock_file, &pid) }).await {
                self.process = Some(process);
                return Ok(());
            }
            if !ports::was_taken(&log) {
                break;
            }
        }
        Err(Error::Start { server: NAME, reason: files::complaint(&log) })
    }

    /// Stops the server cleanly, as `pg_ctl stop -m fast` does.
    pub async fn stop(&mut self) {
        self.stop_by(Signal::SIGINT).await;
    }

    /// Stops the server as `pg_ctl stop -m immediate` does: the next start recovers as from a crash.
    pub async fn stop_immediately(&mut self) {
        self.stop_by(Signal::SIGQUIT).await;
    }

    /// The superuser's URL, for `sqlx` and `psql` alike.
    pub fn url(&self) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{}/postgres", self.password.0, self.port)
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(Process::is_running)
    }

    async fn stop_by(&mut self, signal: Signal) {
        if let Some(process) = self.process.take() {
            process.stop(signal, STOP_PATIENCE).await;
        }
    }

    /// Builds the data folder under another name, so that an interrupted first run leaves nothing half made.
    async fn initialize(&self) -> Result<()> {
        let (draft, log) = (self.folder.join("data.new"), self.folder.join("log"));
        files::remove(&draft)?;
        files::own_folder(&draft, 0o700)?;
        self.give(&draft)?;
        self.give(&self.folder.join("password"))?;
        let mut initdb = self.launch(&log).spawn(&self.bin.join("initdb"), |command| {
            command
                .args(["--pgdata", &format!("{IN_FOLDER}data.new"), "--pwfile", &format!("{IN_FOLDER}password")])
                .args(["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8"])
                .args(["--locale=C", "--lc-ctype", CHARACTER_TYPE])
        })?;
        if !initdb.wait().await?.success() {
            return Err(Error::Start { server: NAME, reason: files::complaint(&log) });
        }
        let config = draft.join("postgresql.conf");
        let mut file = files::open(&config)?;
        file.write_all(SETTINGS.as_bytes()).and_then(|()| file.sync_all()).doing("write", config.display())?;
        let data = self.folder.join("data");
        fs::rename(&draft, &data)
            .and_then(|()| fs::File::open(&self.folder)?.sync_all())
            .doing("create", data.display())
    }

    fn launch<'a>(&'a self, log: &'a Path) -> Launch<'a> {
        let Self { program, folder, account, .. } = self;
        Launch { program, folder, log, account: *account, death_signal: Signal::SIGQUIT }
    }

    fn give(&self, path: &Path) -> Result<()> {
        self.account.map_or(Ok(()), |account| account.give(path))
    }
}

/// The major version that created the data in `folder`, if there is any.
pub(crate) fn major_version(folder: &Path) -> Result<Option<u32>> {
    let path = folder.join("data/PG_VERSION");
    let version = files::read(&path)?.map(|text| text.parse().map_err(std::io::Error::other));
    version.transpose().doing("read", path.display())
}

/// Reads `postmaster.pid` as `pg_ctl` does: the first line is the server's id, and the eighth its state.
fn is_ready(lock_file: &Path, pid: &str) -> bool {
    let text = files::read(lock_file).ok().flatten().unwrap_or_default();
    text.lines().next() == Some(pid) && text.lines().nth(7) == Some("ready")
}
