//! Creating a job, the tasks of its steps, and its ending.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};
use waybill_api::{Action, InputMode, Options, Owner, Params, Status};
use waybill_ledger::{Ending, ExecutionId, NewTask, Record};
use waybill_workflows::Next;

use super::definition::Step;
use super::placeholders::{self, CONTEXT};
use super::position::{Position, Snapshot};
use crate::create::{blank_task, check_owner, params};
use crate::stop::{Stop, Worked};
use crate::temporal::child;
use crate::{Created, Draft, Engine, Offer, Request, Result, ServiceError, Submission, Upload};

impl Engine {
    pub async fn create_job(&self, submission: &Submission, owner: &Owner) -> Result<Created> {
        self.admit(&self.draft_job(submission, owner).await?).await
    }

    pub(crate) async fn draft_job(&self, submission: &Submission, owner: &Owner) -> Result<NewTask> {
        check_owner(owner)?;
        let job = self.registry.job(&submission.kind)?;
        if submission.options != Options::default() {
            return Err(ServiceError::invalid("a job takes no options; set them on the kinds of its steps"));
        }
        let params = params::resolve(&job.params, false, &submission.params)?;
        let mut steps = Vec::new();
        for step in &job.steps {
            let offer = self.registry.offer(step.kind())?;
            self.check_step(step, offer, &params, owner).await.map_err(|error| of_step(step, error))?;
            steps.push((step.clone(), offer.clone()));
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
    async fn check_step(&self, step: &Step, offer: &Offer, params: &Params, owner: &Owner) -> Result<()> {
        let texts = step.file.iter().map(String::as_str).chain(step.params.values().filter_map(Value::as_str));
        let mut names = texts.flat_map(|text| placeholders::names(text).unwrap_or_default());
        if names.any(|name| name.starts_with(CONTEXT)) {
            return self.registry.code(&offer.processor)?.authorize(owner).await;
        }
        self.draft_step(step, offer, params, &Map::new(), owner).await.map(drop)
    }

    /// The step's task, and where its file is.
    async fn draft_step(
        &self,
        step: &Step,
        offer: &Offer,
        params: &Params,
        context: &Map<String, Value>,
        owner: &Owner,
    ) -> Result<(Draft, Option<String>)> {
        let fill = |text: &str| placeholders::fill(text, params, context).map_err(ServiceError::invalid);
        let mut submission = Submission::new(&offer.name);
        submission.params = params.clone();
        submission.params.retain(|name, _| offer.params.iter().any(|param| param.name == *name));
        for (name, value) in &step.params {
            let filled = value.as_str().map(fill).transpose()?;
            submission.params.insert(name.clone(), filled.map_or_else(|| value.clone(), Value::String));
        }
        let file = step.file.as_deref().map(fill).transpose()?;
        let input = if file.is_some() { InputMode::File } else { InputMode::None };
        let request = Request { submission: &submission, owner, input, name: file.as_deref().unwrap_or_default() };
        let code = self.registry.code(&offer.processor)?;
        Ok((Draft::of_offer(offer, code, &self.pools.business, request, None).await?, file))
    }

    pub(crate) async fn next_of_job(&self, job: &Record) -> Worked<Next> {
        let (snapshot, tasks) = self.read_job(job).await?;
        Ok(match snapshot.position(job, &tasks) {
            Position::Prepare { index, .. } => {
                Next::PrepareStep(self.work_for(job, &snapshot.steps[index].1.processor))
            }
            Position::Running(task) => Next::RunStep(child(task)),
            Position::Over(..) => Next::End,
        })
    }

    /// Creates or restarts the task of the job's next step.
    pub(crate) async fn prepare_step(&self, id: ExecutionId) -> Worked {
        let job = self.start(id).await?;
        let (snapshot, tasks) = self.read_job(&job).await?;
        let Position::Prepare { index, earlier, previous } = snapshot.position(&job, &tasks) else { return Ok(()) };
        let (step, offer) = &snapshot.steps[index];
        let attempt = self.ledger.attempt(id, 0).await?;
        // A step that wrote nothing starts afresh, since its file may have been mended meanwhile.
        if let Some(earlier) = earlier.filter(|earlier| has_written(earlier, &tasks) || !earlier.restartable) {
            let mut tx = self.ledger.begin_fenced(&attempt).await?;
            self.ledger.restart(&mut tx, earlier, 0, Some(job.execution), true).await?;
            return Ok(tx.commit().await?);
        }

        let context = self.ledger.context(previous.unwrap_or(job.id)).await?;
        let mut owner = Owner::new(&job.created_by);
        (owner.roles, owner.scope) = (snapshot.roles.clone(), job.scope.clone());
        let drafted = async {
            let (draft, file) = self.draft_step(step, offer, &job.params, &context, &owner).await?;
            let Draft { mut task, max_bytes } = draft;
            if let Some(file) = file {
                let upload = Upload::open(Path::new(&file), &snapshot.folder, &self.policy.store_settings).await?;
                let stored = upload.store(&self.store, max_bytes).await?;
                (task.source_key, task.input_fingerprint) = (Some(stored.key), Some(stored.sha256));
            }
            Ok(task)
        };
        let task = drafted.await.map_err(|error| of_step(step, error))?;
        let (job_id, step, job_execution) = (Some(job.id), Some(step.name().to_owned()), Some(job.execution));
        let supersedes = earlier.map(|earlier| earlier.id);
        let task = NewTask { job_id, step, job_execution, context, supersedes, instance_key: None, ..task };
        // Behind the job's fence, so that no step begins once the job has ended. Retention removes an unused upload.
        let mut tx = self.ledger.begin_fenced(&attempt).await?;
        self.ledger.create(&mut tx, &task, 0, true).await?;
        Ok(tx.commit().await?)
    }

    pub(crate) async fn end_job(&self, job: &Record, id: ExecutionId) -> Worked {
        if job.execution != id.execution || job.status.is_final() {
            return Ok(());
        }
        let tasks = self.tasks_of(job).await?;
        if job.status == Status::CancelRequested || job.error_message.is_some() {
            // The step ends first, so that a job which has ended writes nothing more.
            for step in tasks.iter().filter(|step| step.job_execution.is_some() && !step.status.is_final()) {
                self.ledger.apply(step.id, Some(step.execution), Action::Cancel).await?;
                self.finish(step.execution_id(), Ending::AsMarked).await?;
                self.wake(step).await;
            }
            self.finish(id, Ending::AsMarked).await?;
        } else if let Position::Over(status, message) = snapshot(job)?.position(job, &tasks) {
            self.finish(id, Ending::Job(status, message.as_deref())).await?;
        }
        Ok(())
    }

    async fn read_job(&self, job: &Record) -> Worked<(Snapshot, Vec<Record>)> {
        Ok((snapshot(job)?, self.tasks_of(job).await?))
    }

    /// The job's steps, and then their retries.
    async fn tasks_of(&self, job: &Record) -> Worked<Vec<Record>> {
        let mut tasks = self.ledger.steps(job.id).await?;
        let stopped: Vec<_> = tasks.iter().filter(|step| step.is_failed_or_cancelled()).map(|step| step.id).collect();
        if !stopped.is_empty() {
            tasks.extend(self.ledger.retries(&stopped).await?);
        }
        Ok(tasks)
    }
}

/// Whether the step of which this is the newest task has written anything, by itself or through a retry.
fn has_written(newest: &Record, tasks: &[Record]) -> bool {
    let step_of =
        |task| std::iter::successors(Some(task), |task: &&Record| tasks.iter().find(|t| Some(t.id) == task.parent_id));
    let step = |task| step_of(task).last().map(|step| step.id);
    tasks.iter().any(|task| task.succeeded > 0 && step(task) == step(newest))
}

fn snapshot(job: &Record) -> Worked<Snapshot> {
    Snapshot::deserialize(&job.template).map_err(|_| Stop::fault("the job's stored steps cannot be read"))
}

fn of_step(step: &Step, error: ServiceError) -> ServiceError {
    error.about(&format!("the step {} cannot start", step.name()))
}
