//! A test's own database, folder and store.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, Row};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;
use waybill::{Owner, ServiceError, Settings, Task, TaskService, Waybill};

use crate::{Output, Process, program, script, servers, tools, within};

/// Keeps the tests of a large machine within PostgreSQL's connections.
static AT_ONCE: Semaphore = Semaphore::const_new(6);
/// Databases of finished tests, which the next test drops.
static SPENT: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub struct Rig {
    pub db: PgPool,
    pub database_url: String,
    pub temporal_address: String,
    /// The owner of what [`cli`](Self::cli) creates.
    pub owner: Owner,
    folder: TempDir,
    workers: Mutex<Vec<Worker>>,
    shared: Option<(String, SemaphorePermit<'static>)>,
}

/// A worker in the test's process. It stops on drop.
pub struct Worker(DropGuard, JoinHandle<Result<(), ServiceError>>);

impl Worker {
    pub fn start(service: &TaskService) -> Self {
        let (service, stop) = (service.clone(), CancellationToken::new());
        let stopped = stop.clone().cancelled_owned();
        let working =
            async move { service.work(stopped).await.inspect_err(|error| eprintln!("the worker failed: {error:?}")) };
        Self(stop.drop_guard(), tokio::spawn(working))
    }

    /// Shuts it down gracefully.
    pub async fn stop(self) {
        drop(self.0);
        within("the worker to stop", self.1).await.unwrap().unwrap();
    }
}

impl Rig {
    /// An empty database on the shared servers, but for the scripted kinds' tables. It has no ledger and no worker.
    pub async fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let (permit, lease) = (AT_ONCE.acquire().await.unwrap(), servers::shared().await);
        let name = format!("test_{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let mut url = Url::parse(lease.database_url().unwrap()).unwrap();
        let mut admin = PgConnection::connect(url.as_str()).await.unwrap();
        let spent = std::mem::take(&mut *SPENT.lock().unwrap());
        for sql in spent
            .iter()
            .map(|name| format!("DROP DATABASE {name} WITH (FORCE)"))
            .chain([format!("CREATE DATABASE {name}")])
        {
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut admin).await.unwrap();
        }
        url.set_path(&name);
        let mut rig = Self::on(url.as_str(), lease.temporal_address().unwrap()).await;
        rig.shared = Some((name, permit));
        rig
    }

    /// The same on servers that the test runs itself.
    pub async fn on(database_url: &str, temporal_address: &str) -> Self {
        let rig = Self {
            db: PgPoolOptions::new().max_connections(4).connect(database_url).await.unwrap(),
            database_url: database_url.to_owned(),
            temporal_address: temporal_address.to_owned(),
            owner: Owner::new("tester"),
            folder: TempDir::new().unwrap(),
            workers: Mutex::default(),
            shared: None,
        };
        rig.sql(script::TABLES).await;
        rig
    }

    /// A rig with a ledger, and a worker of the built-in and the scripted kinds.
    pub async fn working() -> Self {
        let rig = Self::new().await;
        rig.start(crate::scripted()).await;
        rig
    }

    /// The working folder of [`cli`](Self::cli).
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Writes `waybill.toml`, for the services and commands that start from now on.
    pub fn config(&self, toml: &str) {
        self.file("waybill.toml", toml);
    }

    pub fn store(&self) -> PathBuf {
        self.folder().join("home/store")
    }

    /// The files in the store under this folder, such as `batch`.
    pub fn stored(&self, folder: &str) -> Vec<PathBuf> {
        fn walk(path: PathBuf) -> Vec<PathBuf> {
            if path.is_file() {
                vec![path]
            } else {
                path.read_dir().into_iter().flatten().flat_map(|entry| walk(entry.unwrap().path())).collect()
            }
        }
        walk(self.store().join(folder))
    }

    pub fn settings(&self) -> Settings {
        let store = Url::from_directory_path(self.store()).unwrap();
        let settings = Settings::new(&self.database_url, &self.temporal_address).store(store).migrate();
        let config = self.folder().join("waybill.toml");
        if config.exists() { settings.config(config) } else { settings }
    }

    /// A service with no worker. It creates the ledger.
    pub async fn service(&self, app: Waybill) -> TaskService {
        app.connect(self.settings()).await.unwrap()
    }

    /// A service whose worker runs until the rig is dropped.
    pub async fn start(&self, app: Waybill) -> TaskService {
        let service = self.service(app).await;
        self.workers.lock().unwrap().push(Worker::start(&service));
        service
    }

    /// Waits for the end of one of [`owner`](Self::owner)'s tasks, through any hold.
    pub async fn ended(&self, service: &TaskService, id: i64) -> Task {
        crate::until("the task to end", async || service.get(id, &self.owner).await.unwrap().status.is_final()).await;
        service.get(id, &self.owner).await.unwrap()
    }

    /// The command line with this rig's settings and no other.
    pub fn ownerless_command(&self) -> Command {
        let mut command = Command::new(program());
        let kept = ["PATH", "HOME", "XDG_CACHE_HOME", "TMPDIR", "WAYBILL_LOG"];
        command.env_clear().envs(std::env::vars().filter(|(name, _)| kept.contains(&name.as_str())));
        command.env("DATABASE_URL", &self.database_url).env("TEMPORAL_ADDRESS", &self.temporal_address);
        command.env("WAYBILL_HOME", self.folder().join("home")).current_dir(self.folder()).stdin(Stdio::null());
        command
    }

    /// The same as `tester`, unless the arguments name an owner.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.ownerless_command();
        if !args.contains(&"--owner") {
            command.args(["--owner", &self.owner.id]);
        }
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }

    pub async fn cli(&self, args: &[&str]) -> Output {
        self.spawn(args).output().await
    }

    /// Temporal's own command line, on this rig's server.
    pub async fn temporal(&self, args: &[&str]) -> Output {
        let mut command = Command::new(tools().temporal().await.unwrap());
        Process::spawn(
            command.env_clear().env("HOME", self.folder()).args(args).args(["--address", &self.temporal_address]),
        )
        .output()
        .await
    }

    /// Runs statements.
    pub async fn sql(&self, sql: &str) {
        self.rows(sql).await;
    }

    /// The rows as `psql -At` prints them: values as text, joined by `|`, with nothing for NULL.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql))
            .fetch_all(&self.db)
            .await
            .unwrap_or_else(|error| panic!("{error}: {sql}"));
        let text = |row: &sqlx::postgres::PgRow| {
            let value = |index| row.try_get_unchecked::<Option<String>, _>(index).unwrap().unwrap_or_default();
            (0..row.len()).map(value).collect::<Vec<_>>().join("|")
        };
        rows.iter().map(text).collect()
    }

    /// The one row of a query.
    pub async fn row(&self, sql: &str) -> String {
        let mut rows = self.rows(sql).await;
        assert_eq!(rows.len(), 1, "{sql}");
        rows.remove(0)
    }

    /// The number of rows in a table, or in `table WHERE …`.
    pub async fn count(&self, from: &str) -> i64 {
        self.row(&format!("SELECT count(*) FROM {from}")).await.parse().unwrap()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        SPENT.lock().unwrap().extend(self.shared.as_ref().map(|(name, _)| name.clone()));
    }
}
