//! The kinds, jobs, feeds and listeners that a process knows.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use waybill_api::engine::{Implementation, Listeners};
use waybill_api::{InputMode, Kind, Options, Param, Status};
use waybill_imports::ImportMode;
use waybill_ledger::AnnouncedKind;

use crate::error::{ErrorKind, Result, ServiceError};
use crate::feed::Feed;
use crate::job::definition::Job;
use crate::request::params::kind_name;

const LONGEST_PERIOD: Duration = Duration::from_secs(366 * 24 * 3600);

/// A kind that can be submitted: a processor's own, or a template on top of one. A job stores those of its steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KindConfig {
    pub name: String,
    pub title: String,
    pub processor: String,
    pub template: Value,
    pub params: Vec<Param>,
    /// Whether parameters that are not declared are passed on as they are.
    pub open_params: bool,
    pub options: Options,
    pub restartable: bool,
    pub allow: Vec<String>,
    /// How many slices of a task may run at once, instead of the processor's own number.
    pub lanes: Option<u32>,
}

impl KindConfig {
    /// That of a table import. Any other kind has the default.
    pub fn mode(&self) -> ImportMode {
        ImportMode::deserialize(&self.template["mode"]).unwrap_or_default()
    }
}

impl From<&Kind> for KindConfig {
    fn from(kind: &Kind) -> Self {
        Self {
            name: kind.name.clone(),
            title: kind.title.clone(),
            processor: kind.name.clone(),
            template: Value::Null,
            params: kind.params.clone(),
            open_params: kind.params.is_empty(),
            options: kind.options.clone(),
            restartable: kind.restartable,
            allow: kind.allow.clone(),
            lanes: None,
        }
    }
}

/// Names are kept in lower case.
#[derive(Clone, Default)]
pub struct Registry {
    implementations: BTreeMap<String, Implementation>,
    kinds: BTreeMap<String, KindConfig>,
    jobs: BTreeMap<String, Job>,
    feeds: BTreeMap<String, Feed>,
    pub listeners: Listeners,
}

impl Registry {
    pub fn add_implementation(&mut self, mut code: Implementation) -> Result<()> {
        let is_handler = code.as_handler().is_some();
        let kind = &mut code.kind;
        kind.name = kind.name.to_lowercase();
        let mistake = if !(1..=100).contains(&kind.batch_size) {
            Some(message!(kind_batch_size))
        } else if !(1..=64).contains(&kind.lanes) {
            Some(message!(kind_lanes))
        } else if kind.retry.attempts == 0 || kind.retry.breaker_faults == 0 {
            Some(message!(kind_retry_policy))
        } else if kind.rate_limit.is_some_and(|(items, per)| items == 0 || per.is_zero() || per > LONGEST_PERIOD) {
            Some(message!(kind_rate_limit))
        } else if kind.item_timeout.is_some_and(|timeout| timeout.is_zero()) {
            Some(message!(kind_item_timeout))
        } else if kind.exit_statuses.iter().any(|status| kind_name(status).is_err() || status.parse::<Status>().is_ok())
        {
            Some(message!(kind_exit_statuses))
        } else if kind.input == InputMode::Reference && is_handler {
            Some(message!(handler_takes_no_reference))
        } else {
            None
        };
        if let Some(mistake) = mistake {
            return Err(ServiceError::setup(message!(kind_mistake, kind_name = kind.name, mistake)));
        }
        self.add_kind(KindConfig::from(&code.kind))?;
        self.implementations.insert(code.kind.name.clone(), code);
        Ok(())
    }

    pub fn add_kind(&mut self, mut config: KindConfig) -> Result<()> {
        config.name = self.free_name(&config.name)?;
        self.kinds.insert(config.name.clone(), config);
        Ok(())
    }

    /// Add the kinds of its steps first.
    pub fn add_job(&mut self, mut job: Job) -> Result<()> {
        job.name = self.free_name(&job.name)?;
        let kind_of = |kind: &str| Ok(self.implementation(&self.kind(kind)?.processor)?.kind.clone());
        job.check(&kind_of)
            .map_err(|mistake| ServiceError::setup(message!(job_mistake, job_name = job.name, mistake)))?;
        self.jobs.insert(job.name.clone(), job);
        Ok(())
    }

    /// Add its kind or its job first. A feed may have the name of either.
    pub fn add_feed(&mut self, mut feed: Feed) -> Result<()> {
        let name = kind_name(&feed.name).map_err(ServiceError::setup)?;
        feed.check(self).map_err(|mistake| ServiceError::setup(message!(feed_mistake, name, mistake)))?;
        match self.feeds.insert(name.clone(), feed) {
            Some(_) => Err(ServiceError::setup(message!(name_registered_twice, name))),
            None => Ok(()),
        }
    }

    pub fn feed(&self, name: &str) -> Result<&Feed> {
        self.feeds.get(&name.to_lowercase()).ok_or_else(|| unknown("feed", name, self.feeds.keys()))
    }

    pub fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.feeds.values()
    }

    /// The refusal names no other kind, since it can become a task's message.
    pub fn implementation(&self, processor: &str) -> Result<&Implementation> {
        let missing =
            || ServiceError::new(ErrorKind::UnknownKind, message!(program_lacks_kind, processor = quoted(&processor)));
        self.implementations.get(processor).ok_or_else(missing)
    }

    pub fn kind(&self, name: &str) -> Result<&KindConfig> {
        self.kinds.get(&name.to_lowercase()).ok_or_else(|| unknown("kind", name, self.kinds.keys()))
    }

    pub fn kind_mut(&mut self, name: &str) -> Option<&mut KindConfig> {
        self.kinds.get_mut(&name.to_lowercase())
    }

    pub fn job(&self, name: &str) -> Result<&Job> {
        self.jobs.get(&name.to_lowercase()).ok_or_else(|| unknown("job", name, self.jobs.keys()))
    }

    /// Whether callers over HTTP can reach the kind, by itself, as a job's step or through a feed.
    pub fn is_offered(&self, kind: &KindConfig) -> bool {
        let is_fed = |name: &str| self.feeds().any(|feed| feed.kind == name && !feed.allow.is_empty());
        let mut steps = self.jobs().filter(|job| !job.allow.is_empty() || is_fed(&job.name)).flat_map(Job::step_kinds);
        !kind.allow.is_empty() || is_fed(&kind.name) || steps.any(|step| step.eq_ignore_ascii_case(&kind.name))
    }

    pub fn kinds(&self) -> impl Iterator<Item = &KindConfig> {
        self.kinds.values()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.values()
    }

    /// What `waybill.submit` must know.
    pub fn announced(&self) -> Vec<AnnouncedKind> {
        let kinds = self.kinds().map(|kind| {
            let needs_input = !self.implementation(&kind.processor).is_ok_and(|it| it.kind.input == InputMode::None);
            AnnouncedKind { name: kind.name.clone(), is_job: false, needs_input }
        });
        let jobs = self.jobs().map(|job| AnnouncedKind {
            name: job.name.clone(),
            is_job: true,
            needs_input: job.takes_upload,
        });
        kinds.chain(jobs).collect()
    }

    pub fn processors(&self) -> Vec<String> {
        self.implementations.keys().cloned().collect()
    }

    fn free_name(&self, name: &str) -> Result<String> {
        let name = kind_name(name).map_err(ServiceError::setup)?;
        if self.kinds.contains_key(&name) || self.jobs.contains_key(&name) {
            return Err(ServiceError::setup(message!(name_registered_twice, name)));
        }
        Ok(name)
    }
}

fn unknown<'a>(noun: &str, name: &str, known: impl Iterator<Item = &'a String>) -> ServiceError {
    let known = known.map(String::as_str).collect::<Vec<_>>().join(", ");
    let known = if known.is_empty() { message!(none_registered) } else { message!(there_are, names = known) };
    ServiceError::new(ErrorKind::UnknownKind, message!(unknown_name, noun, name = quoted(&name), known))
}
