//! Puts business code, the built-in kinds and the configuration together.

use waybill_activities::{Draft, Engine, ErrorKind, Job, Registry, Request};
use waybill_api::engine::{Implementation, Listeners};
use waybill_api::{Handler, Listener, Processor};
use waybill_ledger::{Ledger, Pools, Store};

use crate::config::Config;
use crate::{Served, Settings, TaskService, built_in};

/// The processors, handlers, jobs and listeners of a program. Table imports and exports are always there.
///
/// A mistake in them, such as a name that is used twice, is refused by [`main`](Self::main) and
/// [`connect`](Self::connect).
#[derive(Clone, Default)]
#[must_use]
pub struct Waybill {
    implementations: Vec<Implementation>,
    jobs: Vec<Job>,
    listeners: Listeners,
}

/// What works with the database alone, before there is a ledger.
pub(crate) struct Assembly {
    pub config: Config,
    pub registry: Registry,
    pub pools: Pools,
}

impl Waybill {
    /// The built-in kinds alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a kind whose tasks have items.
    pub fn processor(mut self, processor: impl Processor) -> Self {
        self.implementations.push(Implementation::processor(processor));
        self
    }

    /// Adds a kind whose tasks are one function call.
    pub fn handler(mut self, handler: impl Handler) -> Self {
        self.implementations.push(Implementation::handler(handler));
        self
    }

    /// Adds a job. Its steps may name the kinds of `waybill.toml` too.
    pub fn job(mut self, job: Job) -> Self {
        self.jobs.push(job);
        self
    }

    /// Adds a listener.
    pub fn listener(mut self, listener: impl Listener) -> Self {
        self.listeners.add(listener);
        self
    }

    /// Connects to PostgreSQL. Temporal is reached when it is first needed.
    pub async fn connect(self, settings: Settings) -> Served<TaskService> {
        let assembly = self.assemble(&settings, settings.read_config()?).await?;
        assembly.open(&settings).await
    }

    pub(crate) fn map_code(mut self, wrap: impl Fn(&Implementation) -> Implementation) -> Self {
        self.implementations = self.implementations.iter().map(wrap).collect();
        self
    }

    pub(crate) fn registry(&self, config: &Config) -> Served<Registry> {
        let mut registry = Registry::default();
        registry.listeners = self.listeners.clone();
        built_in::implementations(config)
            .into_iter()
            .chain(self.implementations.iter().cloned())
            .try_for_each(|code| registry.add_implementation(code))?;
        config.register(&mut registry)?;
        self.jobs.iter().try_for_each(|job| registry.add_job(job.clone()))?;
        config.register_feeds(&mut registry)?;
        Ok(registry)
    }

    pub(crate) async fn assemble(&self, settings: &Settings, config: Config) -> Served<Assembly> {
        let registry = self.registry(&config)?;
        let activities = config.policy.slots.saturating_mul(registry.processors().len() as u32);
        let pools = settings.connect_database(activities).await?;
        Ok(Assembly { config, registry, pools })
    }
}

impl Assembly {
    /// A refusal that is the template's fault names its line.
    pub(crate) async fn draft(&self, request: Request<'_>) -> Served<Draft> {
        let (registry, db) = (&self.registry, &self.pools.business);
        match Draft::new(registry, db, request).await {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                self.config.check_template(request.kind(), registry, db).await.and(Err(error))
            }
            draft => draft,
        }
    }

    /// Lets `waybill.submit` take the kinds before any worker has run. It needs no store.
    pub(crate) async fn announce_kinds(&self, settings: &Settings) -> Served<()> {
        let ledger = Ledger::open(&self.pools, settings.deployment_name()?).await?;
        Ok(ledger.announce_kinds(&self.registry.announced(), self.config.policy.task_limit).await?)
    }

    pub(crate) async fn open(self, settings: &Settings) -> Served<TaskService> {
        let Self { config, registry, pools } = self;
        if settings.migrate {
            waybill_ledger::migrate(&pools.ledger).await?;
        }
        let ledger = Ledger::open(&pools, settings.deployment_name()?).await?;
        let store = Store::open(&settings.store_url()?, &settings.store_settings, ledger.identity())?;
        let mut policy = config.policy.clone();
        policy.store_settings.clone_from(&settings.store_settings);
        let engine = Engine::new(ledger, store, registry, settings.temporal()?, policy, pools);
        Ok(TaskService::new(engine, config, settings.temporal_ui.clone()))
    }
}
