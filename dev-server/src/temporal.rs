//! One Temporal development server.

use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::Signal;
use reqwest::StatusCode;

use crate::ports;
use crate::process::{Launch, Process};
use crate::{Error, Result, Tools, files};

pub(crate) const NAME: &str = "Temporal";

/// How long one question to a starting server may take.
const PROBE_PATIENCE: Duration = Duration::from_secs(5);

const DYNAMIC_CONFIG: &[&str] = &[
    // Short activities: hand out tasks as soon as they exist.
    "history.transferProcessorMaxPollRPS=1000",
    "system.enableActivityEagerExecution=true",
    // Priority and fairness keys, which order tasks only within a partition.
    "matching.useNewMatcher=true",
    "matching.enableFairness=true",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    // No calls to the outside.
    "frontend.enableServerVersionCheck=false",
];

/// What `waybill migrate` registers on any other server.
const SEARCH_ATTRIBUTES: [&str; 3] = ["WaybillKind=Keyword", "WaybillOwner=Keyword", "WaybillOutcome=Keyword"];

/// A Temporal server with the namespace `default`, its web UI, and its data in a folder. It stops on drop, and on Linux
/// when this process dies.
#[derive(Debug)]
pub struct Temporal {
    program: PathBuf,
    binary: PathBuf,
    folder: PathBuf,
    settings: Vec<String>,
    port: u16,
    ui_port: u16,
    process: Option<Process>,
}

impl Temporal {
    /// Finds or installs Temporal. The server is not yet started. The folder becomes the server's own, so give it one
    /// that holds nothing else.
    pub async fn create(tools: &Tools, folder: &Path) -> Result<Self> {
        Self::with_binary(&tools.program, tools.temporal().await?, files::absolute(folder)?).await
    }

    pub(crate) async fn with_binary(program: &Path, binary: PathBuf, folder: PathBuf) -> Result<Self> {
        files::own_folder(&folder, 0o700)?;
        let program = program.to_owned();
        let mut server = Self { program, binary, folder, settings: Vec::new(), port: 0, ui_port: 0, process: None };
        server.choose_ports().await?;
        Ok(server)
    }

    /// Sets a key of the dynamic configuration to a JSON value, from the next start on.
    pub fn set(&mut self, key: &str, value: &str) -> &mut Self {
        self.settings.push(format!("{key}={value}"));
        self
    }

    /// Starts the server unless it runs, and waits until it takes calls. It keeps its ports if they are free.
    pub async fn start(&mut self) -> Result<()> {
        if self.is_running() {
            return Ok(());
        }
        let (log, data) = (self.folder.join("log"), self.folder.join("data"));
        let complete = data.join("complete");
        for _ in 0..ports::ATTEMPTS {
            self.choose_ports().await?;
            // Temporal writes its schema only into a new file, so it cannot finish an interrupted first start.
            if !complete.exists() {
                files::remove(&data)?;
                files::own_folder(&data, 0o700)?;
            }
            let mut process = self.spawn(&log)?;
            if process.becomes(|| self.is_ready()).await {
                if !complete.exists() {
                    files::write(&complete, "")?;
                }
                self.process = Some(process);
                return Ok(());
            }
            if !ports::was_taken(&log) {
                break;
            }
        }
        Err(Error::Start { server: NAME, reason: files::complaint(&log) })
    }

    /// Kills the server. Its database is safe against that, and a graceful stop takes seconds.
    pub async fn stop(&mut self) {
        if let Some(process) = self.process.take() {
            process.stop(Signal::SIGKILL, Duration::from_secs(10)).await;
        }
    }

    /// Stops the server and deletes its data, so that the next start knows no workflow.
    pub async fn wipe(&mut self) -> Result<()> {
        self.stop().await;
        files::remove(&self.folder.join("data"))
    }

    /// The gRPC address, as `127.0.0.1:port`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The web UI's address, as `http://127.0.0.1:port`.
    pub fn ui(&self) -> String {
        format!("http://127.0.0.1:{}", self.ui_port)
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(Process::is_running)
    }

    async fn choose_ports(&mut self) -> Result<()> {
        // A dying server may still have them.
        files::unlocked(&self.folder).await?;
        self.port = ports::choose(&self.folder.join("port"), ports::TEMPORAL)?;
        self.ui_port = ports::choose(&self.folder.join("ui-port"), ports::TEMPORAL_UI)?;
        Ok(())
    }

    fn spawn(&self, log: &Path) -> Result<Process> {
        let Self { program, folder, .. } = self;
        let settings = DYNAMIC_CONFIG.iter().copied().chain(self.settings.iter().map(String::as_str));
        Launch { program, folder, log, account: None, death_signal: Signal::SIGKILL }.spawn(&self.binary, |command| {
            command
                .args(["server", "start-dev", "--ip", "127.0.0.1"])
                .args(["--port", &self.port.to_string(), "--ui-port", &self.ui_port.to_string()])
                // Relative, because Temporal puts the name in a URL unescaped.
                .args(["--db-filename", "data/temporal.db"])
                // A power cut may lose the latest events. The ledger is the truth, and the work is delivered again.
                .args(["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"])
                .args(SEARCH_ATTRIBUTES.into_iter().flat_map(|attribute| ["--search-attribute", attribute]))
                .args(settings.flat_map(|setting| ["--dynamic-config-value", setting]))
        })
    }

    /// The ports open before the services behind them work. To deny knowing a workflow takes the web UI, the front end,
    /// the history service and the database.
    async fn is_ready(&self) -> bool {
        crate::install::choose_tls_provider();
        let Ok(client) = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PROBE_PATIENCE).build()
        else {
            return false;
        };
        let probe = format!("{}/api/v1/namespaces/default/workflows/waybill-readiness-probe", self.ui());
        client.get(probe).send().await.is_ok_and(|answer| answer.status() == StatusCode::NOT_FOUND)
    }
}
