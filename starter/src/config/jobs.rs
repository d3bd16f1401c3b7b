//! The sections `[jobs.NAME]`.

use std::collections::BTreeMap;

use serde::Deserialize;
use waybill_activities::{Job, Step};
use waybill_api::Owner;

use super::params::{ParamsTable, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct JobTable {
    steps: Vec<StepTable>,
    title: Option<String>,
    #[serde(default)]
    params: ParamsTable,
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    once: bool,
    restartable: Option<bool>,
    schedule: Option<String>,
    time_zone: Option<String>,
    /// Whose the scheduled runs are.
    owner: Option<String>,
    #[serde(default)]
    scope: BTreeMap<String, toml::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepTable {
    kind: String,
    name: Option<String>,
    file: Option<String>,
    #[serde(default)]
    newest: bool,
    #[serde(default)]
    params: toml::Table,
    #[serde(default)]
    on: BTreeMap<String, String>,
}

impl JobTable {
    pub(super) fn into_job(self, name: &str) -> Job {
        let mut job = self.steps.into_iter().map(StepTable::into_step).fold(Job::new(name), Job::step);
        (job.title, job.params, job.allow) = (self.title.unwrap_or(job.title), self.params.0, self.allow);
        (job.once, job.restartable) = (self.once, self.restartable.unwrap_or(true));
        job.time_zone = self.time_zone.unwrap_or(job.time_zone);
        let Some(cron) = self.schedule else { return job };
        let mut owner = Owner::new(self.owner.unwrap_or_else(|| "schedule".into()));
        let text = |value: toml::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        owner.scope = self.scope.into_iter().map(|(name, value)| (name, text(value))).collect();
        let zone = job.time_zone.clone();
        job.schedule(cron, zone, owner)
    }
}

impl StepTable {
    fn into_step(self) -> Step {
        let step = self.name.into_iter().fold(Step::new(self.kind), Step::named);
        let step = self.file.into_iter().fold(step, Step::file);
        let step = if self.newest { step.newest() } else { step };
        let step = self.params.into_iter().fold(step, |step, (name, value)| step.param(name, json(value)));
        self.on.into_iter().fold(step, |step, (ending, then)| step.on_exit(ending, then))
    }
}
