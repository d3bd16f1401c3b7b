//! A job's activities: creating the tasks of its steps, and its ending.

use serde::Deserialize;
use waybill_api::{Action, InputMode, Link, Owner, Status, TaskId};
use waybill_ledger::{Ending, ExecutionId, NewTask, Record};
use waybill_messages::Diagnostic;
use waybill_sheets::accepts;
use waybill_workflows::Next;

use super::Worker;
use crate::engine::correct;
use crate::error::ServiceError;
use crate::failure::{WorkError, WorkResult};
use crate::job::{Position, Snapshot, StepFile, of_step};
use crate::request::Draft;
use crate::temporal::child;
use waybill_sheets::write::Ending as Format;

impl Worker {
    pub(super) async fn next_of_job(&self, job: &Record) -> WorkResult<Next> {
        let (snapshot, tasks) = self.read_job(job).await?;
        Ok(match snapshot.position(job, &tasks) {
            Position::Prepare { index, .. } | Position::Deliver(index, _) => {
                Next::PrepareStep(self.work_for(job, &snapshot.steps[index].1.processor))
            }
            Position::Running(task) => Next::RunStep(child(task)),
            Position::Over(..) => Next::End,
        })
    }

    /// Creates or restarts the task of the job's next step, or delivers the file of the last.
    pub(super) async fn prepare_step(&self, id: ExecutionId) -> WorkResult {
        let job = self.start(id).await?;
        let (snapshot, tasks) = self.read_job(&job).await?;
        let (index, earlier, previous) = match snapshot.position(&job, &tasks) {
            Position::Prepare { index, earlier, previous } => (index, earlier, previous),
            Position::Deliver(index, task) => return self.deliver(&job, &snapshot, index, task).await,
            _ => return Ok(()),
        };
        let step = &snapshot.steps[index].0;
        let attempt = self.engine.ledger.attempt(id, 0).await?;
        // A step that wrote nothing starts afresh, since its file may have been fixed meanwhile.
        if let Some(earlier) = earlier.filter(|earlier| has_written(earlier, &tasks) || !earlier.restartable) {
            let mut tx = self.engine.ledger.begin_fenced(&attempt).await?;
            self.engine.ledger.restart(&mut tx, earlier, 0, Some(job.execution), true).await?;
            return Ok(tx.commit().await?);
        }

        let mut owner = Owner::new(&job.created_by);
        (owner.roles, owner.scope) = (snapshot.roles.clone(), job.scope.clone());
        let task = match snapshot.undoes.get(step.name()) {
            Some(undone) => {
                let undone = self.engine.ledger.record(*undone).await?;
                self.engine.next_undo_of(&undone, &owner).await.map_err(|error| of_step(step, error))?
            }
            None => self.new_step(&job, &snapshot, index, (earlier, previous), &owner).await?,
        };
        let (job_id, step, job_execution) = (Some(job.id), Some(step.name().to_owned()), Some(job.execution));
        let task = NewTask { job_id, step, job_execution, instance_key: None, ..task };
        // Behind the job's fence, so that no step begins once the job has ended. Retention removes an unused upload.
        let mut tx = self.engine.ledger.begin_fenced(&attempt).await?;
        self.engine.ledger.create(&mut tx, &task, 0, true).await?;
        Ok(tx.commit().await?)
    }

    /// The task of the step at this index, in place of its `earlier` one and with the context of the `previous` step.
    async fn new_step(
        &self,
        job: &Record,
        snapshot: &Snapshot,
        index: usize,
        (earlier, previous): (Option<&Record>, Option<TaskId>),
        owner: &Owner,
    ) -> WorkResult<NewTask> {
        let (step, config) = &snapshot.steps[index];
        let context = self.engine.ledger.context(previous.unwrap_or(job.id)).await?;
        let stored = snapshot.files.get(step.name());
        let source = match stored {
            Some(_) => None,
            None => step
                .with_query(self.engine.registry.job(&job.kind))?
                .source((&job.params, &context), &snapshot.folder)?,
        };
        let (store, settings) = (&self.engine.store, &self.engine.policy.store_settings);
        let drafted = async {
            let found = match &source {
                Some(source) => Some(source.open(settings, step.newest || config.mode().removes_missing()).await?),
                None => None,
            };
            let name = stored.map(|file| &file.name).or(found.as_ref().map(|(name, _)| name)).map(String::as_str);
            let Draft { mut task, max_bytes, .. } =
                self.engine.draft_step(step, config, (&job.params, &context), name, owner).await?;
            if let Some(StepFile { stored, .. }) = stored {
                // Each task keeps its file for a time of its own.
                let expired = || ServiceError::invalid(message!(job_file_missing));
                task.source_key = Some(store.copy_upload(&stored.key).await?.ok_or_else(expired)?);
                task.input_fingerprint = Some(stored.sha256.clone());
            } else if let Some((_, upload)) = found {
                task.attach(upload.store(store, max_bytes).await?);
            }
            Ok(task)
        };
        let task = drafted.await.map_err(|error| of_step(step, error))?;
        let supersedes = earlier.map(|earlier| earlier.id);
        let mut task = NewTask { step: Some(step.name().to_owned()), context, supersedes, ..task };
        if job.link == Some(Link::Correction) && task.input_mode == InputMode::File {
            let corrected = match earlier {
                Some(earlier) => Some(earlier.clone()),
                None => self.corrected_step(job, step.name()).await?,
            };
            if let Some(corrected) = corrected.filter(|it| it.permit_correction().is_ok() && it.target == task.target) {
                correct(&mut task, &corrected);
                return Ok(task);
            }
        }
        if let Some(pattern) = source.filter(|source| source.is_pattern() && !accepts(&task.params, "same_file"))
            && let Some(run) = self.engine.ledger.run_that_loaded(job, &task).await?
        {
            return Err(WorkError::fault(no_new_file(&task, &pattern.to_string(), run)));
        }
        Ok(task)
    }

    /// A crash after the write makes it write the same file again.
    async fn deliver(&self, job: &Record, snapshot: &Snapshot, index: usize, task: &Record) -> WorkResult {
        let (step, context) = (&snapshot.steps[index].0, self.engine.ledger.context(task.id).await?);
        let Some(output) = step.destination((&job.params, &context), &snapshot.folder)? else { return Ok(()) };
        let delivered = async {
            let missing = || ServiceError::invalid(message!(step_output_missing, id = task.id));
            let (key, name) = task
                .result_key
                .as_ref()
                .zip(task.result_name.as_ref())
                .filter(|_| task.has_output)
                .ok_or_else(missing)?;
            if Format::of_name(&output.name()).zip(Format::of_name(name)).is_some_and(|(asked, made)| asked != made) {
                return Err(ServiceError::invalid(message!(step_output_mislabelled, name, output)));
            }
            let (_, bytes) = self.engine.store.read(key).await?.ok_or_else(missing)?;
            output.connect(&self.engine.policy.store_settings).await?.write(&output, bytes).await
        };
        delivered.await.map_err(|error| error.about(message!(step_cannot_deliver, step = step.name())))?;
        Ok(self.engine.ledger.note_delivery(task.id).await?)
    }

    /// The newest task that the step of this name has had in the jobs which this one corrects.
    async fn corrected_step(&self, job: &Record, name: &str) -> WorkResult<Option<Record>> {
        let ledger = &self.engine.ledger;
        for earlier in ledger.predecessors(job).await? {
            if let Some(step) = ledger.steps(earlier.id).await?.into_iter().rfind(|it| it.step.as_deref() == Some(name))
            {
                return Ok(Some(ledger.newest(step).await?));
            }
        }
        Ok(None)
    }

    pub(super) async fn end_job(&self, job: &Record, id: ExecutionId) -> WorkResult {
        if job.execution != id.execution || job.status.is_final() {
            return Ok(());
        }
        let tasks = self.tasks_of(job).await?;
        if job.status == Status::CancelRequested || job.error_message.is_some() {
            // The step ends first, so that a job which has ended writes nothing more.
            for step in tasks.iter().filter(|step| step.job_execution.is_some() && !step.status.is_final()) {
                self.engine.ledger.apply(step.id, Some(step.execution), Action::Cancel).await?;
                self.engine.finish(step.execution_id(), Ending::AsMarked).await?;
                self.engine.wake(step).await;
            }
            self.engine.finish(id, Ending::AsMarked).await?;
        } else if let Position::Over(status, message) = snapshot(job)?.position(job, &tasks) {
            self.engine.finish(id, Ending::Job(status, message.as_ref())).await?;
        }
        Ok(())
    }

    async fn read_job(&self, job: &Record) -> WorkResult<(Snapshot, Vec<Record>)> {
        Ok((snapshot(job)?, self.tasks_of(job).await?))
    }

    /// The job's steps, and then their retries.
    async fn tasks_of(&self, job: &Record) -> WorkResult<Vec<Record>> {
        let mut tasks = self.engine.ledger.steps(job.id).await?;
        let retried: Vec<_> = tasks.iter().filter(|step| step.superseded_by.is_some()).map(|step| step.id).collect();
        if !retried.is_empty() {
            let successors = self.engine.ledger.successors(&retried).await?;
            tasks.extend(successors.into_iter().filter(|task| task.job_id.is_none()));
        }
        Ok(tasks)
    }
}

fn no_new_file(step: &NewTask, pattern: &str, run: TaskId) -> Diagnostic {
    let (name, file) = (step.step.as_deref().unwrap_or_default(), &step.source_name);
    Diagnostic::new("no_new_file", message!(no_new_file, name, run, file)).advise(message!(no_new_file_advice, pattern))
}

/// Whether the step of which this is the newest task has written anything, by itself or through a retry.
fn has_written(newest: &Record, tasks: &[Record]) -> bool {
    let step_of =
        |task| std::iter::successors(Some(task), |task: &&Record| tasks.iter().find(|t| Some(t.id) == task.parent_id));
    let step = |task| step_of(task).last().map(|step| step.id);
    tasks.iter().any(|task| task.succeeded > 0 && step(task) == step(newest))
}

fn snapshot(job: &Record) -> WorkResult<Snapshot> {
    Snapshot::deserialize(&job.template).map_err(|_| WorkError::technical("ledger", message!(job_steps_unreadable)))
}
