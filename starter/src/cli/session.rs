//! The servers, the service and the worker of one command. What the settings leave out is run locally.

use anyhow::{Context, Result, anyhow, ensure};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use waybill_activities::{Registry, when_available};
use waybill_api::Owner;
use waybill_dev_server::{Lease, Needs};
use waybill_ledger::LOCAL_DEPLOYMENT;

use super::{idle_worker, show};
use crate::app::Assembly;
use crate::settings::{TemporalAt, home};
use crate::{Served, ServiceError, Settings, TaskService, Waybill};

pub(super) struct Session {
    pub app: Waybill,
    pub settings: Settings,
    pub owner: Owner,
    pub json: bool,
    /// Whether Temporal is the local one, so that this command brings its own worker.
    pub is_embedded: bool,
    /// Whether the command waits for a PostgreSQL that is not available.
    is_patient: bool,
    lease: Option<Lease>,
    worker: Option<(CancellationToken, JoinHandle<Served<()>>)>,
}

impl Session {
    pub fn new(app: Waybill, owner: Owner, json: bool) -> Self {
        let settings = Settings::from_env();
        let is_embedded = settings.temporal.is_none();
        Self { app, is_embedded, settings, owner, json, is_patient: false, lease: None, worker: None }
    }

    /// The kinds, jobs and feeds, for which no server is needed.
    pub fn registry(&self) -> Served<Registry> {
        self.app.registry(&self.settings.read_config()?)
    }

    /// The database and the kinds, with no ledger. With `temporal`, the local Temporal starts too if it is the one.
    pub async fn assemble(&mut self, temporal: bool) -> Result<Assembly> {
        // Mistakes in the file show before any server starts.
        let config = self.settings.read_config()?;
        self.app.registry(&config)?;
        ensure!(
            self.settings.database_url.as_deref() != Some(""),
            "DATABASE_URL is empty; set it, or unset it to use a local database"
        );
        let needs = Needs { postgres: self.settings.database_url.is_none(), temporal: temporal && self.is_embedded };
        if needs.postgres || self.is_embedded {
            let (home, program) = (home()?, std::env::current_exe()?);
            let lease = waybill_dev_server::acquire(&home, needs, &program, &|line| show::note(line)).await?;
            if needs.postgres {
                show::note(format_args!(
                    "DATABASE_URL is not set, so this uses the local database in {}.",
                    home.display()
                ));
            }
            let settings = &mut self.settings;
            settings.database_url = settings.database_url.take().or(lease.database_url().map(str::to_owned));
            if let Some(address) = lease.temporal_address() {
                settings.temporal = Some(TemporalAt::Plain(address.to_owned()));
                settings.temporal_ui = lease.temporal_ui().map(str::to_owned);
            }
            if self.is_embedded {
                // Another home's workers have neither this Temporal nor this store.
                settings.deployment.get_or_insert_with(|| format!("{LOCAL_DEPLOYMENT}{}", lease.home_id()));
            }
            self.lease = Some(lease);
        }
        if self.is_patient {
            let (app, settings) = (&self.app, &self.settings);
            return Ok(when_available(|| async { app.assemble(settings, settings.read_config()?).await }).await?);
        }
        Ok(self.app.assemble(&self.settings, config).await?)
    }

    /// The service, for commands that only read the ledger.
    pub async fn ledger(&mut self) -> Result<TaskService> {
        let assembly = self.assemble(false).await?;
        self.open(assembly).await
    }

    /// The service, for commands that mark a row and tell Temporal if it is there.
    pub async fn service(&mut self) -> Result<TaskService> {
        let assembly = self.assemble(true).await?;
        self.open(assembly).await
    }

    /// The service, for commands that start work, which are refused while Temporal does not answer.
    pub async fn service_with_temporal(&mut self) -> Result<TaskService> {
        let service = self.service().await?;
        self.require_temporal(&service).await?;
        Ok(service)
    }

    /// The service, for commands that last, once PostgreSQL and, if `temporal`, Temporal are there.
    pub async fn lasting_service(&mut self, temporal: bool) -> Result<TaskService> {
        self.is_patient = true;
        let service = self.service().await?;
        if temporal {
            let span = tracing::warn_span!("temporal", address = self.settings.temporal_address());
            let answered = when_available(|| service.engine.temporal.probe()).instrument(span).await;
            answered.map_err(|error| self.unreachable(&error))?;
        }
        Ok(service)
    }

    pub async fn require_temporal(&self, service: &TaskService) -> Result<()> {
        service.engine.temporal.probe().await.map_err(|error| self.unreachable(&error))
    }

    fn unreachable(&self, error: &ServiceError) -> anyhow::Error {
        let (address, cause) = (self.settings.temporal_address().unwrap_or_default(), show::root_cause(error));
        anyhow!("cannot reach Temporal at {address}: {cause}; check TEMPORAL_ADDRESS, or unset it to use a local one")
    }

    pub async fn open(&self, assembly: Assembly) -> Result<TaskService> {
        let is_users_database = self.lease.as_ref().is_none_or(|lease| lease.database_url().is_none());
        if self.is_embedded && waybill_ledger::migrate(&assembly.pools.ledger).await? == 0 && is_users_database {
            show::note("Created the schema `waybill` in your database, for the ledger of tasks and receipts.");
        }
        Ok(assembly.open(&self.settings).await?)
    }

    /// On the embedded default, runs a worker until the command ends.
    pub fn work_here(&mut self, service: &TaskService) {
        if self.is_embedded && self.worker.is_none() {
            let (service, stop) = (service.clone(), CancellationToken::new());
            let stopped = stop.clone().cancelled_owned();
            self.worker = Some((stop, tokio::spawn(async move { service.work_until(stopped, false).await })));
        }
    }

    /// Resolves only if the command's own worker fails.
    pub async fn worker_failure(&mut self) -> anyhow::Error {
        let Some((_, worker)) = &mut self.worker else { return std::future::pending().await };
        let outcome = worker.await;
        self.worker = None;
        match outcome {
            Ok(Err(error)) => error.into(),
            _ => anyhow!("the worker stopped unexpectedly"),
        }
    }

    /// On the embedded default, leaves a worker behind that lasts until there is nothing to do.
    pub async fn work_in_background(&self) -> Result<()> {
        if self.is_embedded { idle_worker::spawn().await.context("cannot start a background worker") } else { Ok(()) }
    }

    pub async fn close(self) {
        if let Some((stop, worker)) = self.worker {
            stop.cancel();
            // The command's result no longer depends on the worker.
            let _ = worker.await;
        }
        if let Some(lease) = self.lease {
            lease.release().await;
        }
    }
}
