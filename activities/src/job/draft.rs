//! Checks a job's submission, and drafts the tasks of its steps.

use async_recursion::async_recursion as boxed;
use serde_json::{Map, Value};
use waybill_api::{InputMode, Options, Owner, Params};
use waybill_ledger::NewTask;

use super::definition::Step;
use super::placeholders::{self, CONTEXT};
use super::position::Snapshot;
use crate::engine::Engine;
use crate::error::{Result, ServiceError};
use crate::failure::forbidden;
use crate::registry::KindConfig;
use crate::request::{Draft, Request, Submission, blank_task, check_owner, params};

impl Engine {
    #[boxed]
    pub(crate) async fn draft_job(&self, submission: &Submission, owner: &Owner) -> Result<NewTask> {
        check_owner(owner)?;
        let job = self.registry.job(&submission.kind)?;
        if submission.options != Options::default() {
            return Err(ServiceError::invalid("a job takes no options; set them on the kinds of its steps"));
        }
        let params = params::resolve(&job.params, false, &submission.params)?;
        let mut steps = Vec::new();
        for step in &job.steps {
            let config = self.registry.kind(step.kind())?;
            self.check_step(step, config, &params, owner).await.map_err(|error| of_step(step, error))?;
            steps.push((step.clone(), config.clone()));
        }
        let snapshot = Snapshot { steps, roles: owner.roles.clone(), folder: std::env::current_dir()? };
        Ok(NewTask {
            is_job: true,
            instance_key: params::instance_key(submission.instance_key.as_deref(), &job.params, &params)?,
            params,
            template: serde_json::to_value(snapshot).map_err(|error| ServiceError::invalid(error.to_string()))?,
            ..blank_task(&job.name, owner)
        })
    }

    /// Refuses before the job starts whatever does not depend on an earlier step.
    async fn check_step(&self, step: &Step, config: &KindConfig, params: &Params, owner: &Owner) -> Result<()> {
        let mut names = step.texts().flat_map(|text| placeholders::names(text).unwrap_or_default());
        if names.any(|name| name.starts_with(CONTEXT)) {
            return self.registry.implementation(&config.processor)?.authorize(owner).await.map_err(forbidden);
        }
        self.draft_step(step, config, params, &Map::new(), owner).await.map(drop)
    }

    /// The step's task, and where its file is.
    pub(crate) async fn draft_step(
        &self,
        step: &Step,
        config: &KindConfig,
        params: &Params,
        context: &Map<String, Value>,
        owner: &Owner,
    ) -> Result<(Draft, Option<String>)> {
        let fill = |text: &str| placeholders::fill(text, params, context).map_err(ServiceError::invalid);
        let mut submission = Submission::new(&config.name);
        submission.params = params.clone();
        submission.params.retain(|name, _| config.params.iter().any(|param| param.name == *name));
        for (name, value) in &step.params {
            let filled = value.as_str().map(fill).transpose()?;
            submission.params.insert(name.clone(), filled.map_or_else(|| value.clone(), Value::String));
        }
        let file = step.file.as_deref().map(fill).transpose()?;
        let input = if file.is_some() { InputMode::File } else { InputMode::None };
        let request = Request { submission: &submission, owner, input, name: file.as_deref().unwrap_or_default() };
        let code = self.registry.implementation(&config.processor)?;
        Ok((Draft::of_kind(config, code, &self.pools.business, request, None).await?, file))
    }
}

pub(crate) fn of_step(step: &Step, error: ServiceError) -> ServiceError {
    error.about(&format!("the step {} cannot start", step.name()))
}
