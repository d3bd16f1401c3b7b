//! Takes back a task with all that followed it, or a job with its steps.
//!
//! Each task that has written is undone by a task of its own, newest first. Several of those are the steps of a job.

use async_recursion::async_recursion as boxed;
use waybill_api::{Action, InputMode, Link, Owner, Status, TaskId};
use waybill_ledger::{Effect, NewTask, Record};
use waybill_messages::Diagnostic;

use super::{Created, Service};
use crate::engine::child_of;
use crate::error::{Result, ServiceError};
use crate::job::Snapshot;

/// The kind of an undo that is a job. It is not registered, as such a job has no definition.
const UNDO_JOB: &str = "waybill.undo";

impl Service {
    #[boxed]
    pub async fn undo(&self, id: TaskId, owner: &Owner) -> Result<Created> {
        let (ledger, task) = (&self.engine.ledger, self.owned(id, owner).await?);
        let is_repeat = task.permit(Action::Undo)? == Effect::Repeat;
        if let Some(undo) = task.latest_undo().filter(|_| is_repeat) {
            return self.repeat(ledger.record(undo).await?, owner).await;
        }
        if let Some(undo) = task.earlier_undo {
            // A job that undoes an earlier task comes to this one too.
            let undo = ledger.record(undo).await?;
            if undo.is_job {
                return self.repeat(undo, owner).await;
            }
        }
        let parts = ledger.parts(id).await?;
        let warning = self.what_stays(&parts);
        match &self.standing(parts).await?[..] {
            [part] if !task.is_job => self.admit_linked(self.engine.next_undo_of(part, owner).await?).await,
            parts => self.start_undo_job(NewTask { warning, ..undo_job(&task, Link::Undo, owner) }, parts, owner).await,
        }
    }

    /// Another job, for the rows that this one could not take back.
    pub(super) async fn retry_undo_job(&self, job: &Record, owner: &Owner) -> Result<Created> {
        let undone = job.source_key.as_deref().and_then(|id| id.parse().ok()).unwrap_or_default();
        let parts = self.standing(self.engine.ledger.parts(undone).await?).await?;
        let retry = NewTask { source_key: job.source_key.clone(), ..undo_job(job, Link::Retry, owner) };
        self.start_undo_job(retry, &parts, owner).await
    }

    /// Those of the tasks of which some writes still stand.
    async fn standing(&self, parts: Vec<Record>) -> Result<Vec<Record>> {
        let mut standing = Vec::new();
        for part in parts.into_iter().filter(|part| part.options.undoable && has_written(part)) {
            match self.engine.ledger.own_undo(part.id).await? {
                Some(undo) if !undo.status.is_final() => {
                    let message = message!(undo_under_way, undo_id = undo.id, part_id = part.id);
                    return Err(ServiceError::wrong_state(message));
                }
                Some(undo) if undo.status == Status::Succeeded => {}
                _ => standing.push(part),
            }
        }
        Ok(standing)
    }

    /// Only imports can be undone, and a job may have run statements and code besides.
    fn what_stays(&self, parts: &[Record]) -> Option<Diagnostic> {
        let is_read_only = |step: &Record| {
            self.engine.registry.implementation(&step.processor).is_ok_and(|it| it.traits().is_read_only)
        };
        let steps =
            parts.iter().rev().filter(|step| !step.options.undoable && has_written(step) && !is_read_only(step));
        let names = steps.filter_map(|step| step.step.as_deref()).collect::<Vec<_>>().join(", ");
        (!names.is_empty()).then(|| Diagnostic::new("steps_stay", message!(steps_stay, names)))
    }

    async fn start_undo_job(&self, job: NewTask, parts: &[Record], owner: &Owner) -> Result<Created> {
        let mut steps = Vec::new();
        for part in parts {
            let kind = self.engine.next_undo_of(part, owner).await?.kind;
            steps.push((part, self.engine.registry.kind(&kind)?.clone()));
        }
        let template = Snapshot::of_undo(steps, owner).to_template()?;
        self.admit(&NewTask { template, ..job }).await
    }
}

fn has_written(task: &Record) -> bool {
    !task.is_job && task.inserted + task.updated + task.deleted > 0
}

/// It has no steps yet.
fn undo_job(parent: &Record, link: Link, owner: &Owner) -> NewTask {
    let mut job = child_of(parent, link, UNDO_JOB, owner);
    (job.is_job, job.input_mode, job.source_key) = (true, InputMode::Receipts, Some(parent.id.to_string()));
    job.options.language = parent.options.language;
    job
}
