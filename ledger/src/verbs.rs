//! What people ask of an unfinished task: the state machine, written once.

use waybill_api::{Hold, Status, TaskId};

use crate::{Error, Ledger, Record, Result, record};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Cancel,
    Confirm,
    Pause,
    Resume,
}

impl Ledger {
    /// Applies a verb, and returns the task as it was before. Repeating one changes nothing and is no error.
    ///
    /// With an `execution`, the verb is meant for that one alone.
    pub async fn apply(&self, id: TaskId, execution: Option<i32>, verb: Verb) -> Result<Record> {
        let mut tx = self.begin().await?;
        let task = record::lock(&mut *tx, id).await?;
        if execution.is_some_and(|execution| execution != task.execution) {
            return Ok(task);
        }
        if let Some((status, hold)) = transition(&task, verb)? {
            let sql = "UPDATE waybill.sys_task
                       SET status = $2, hold = $3, hold_until = NULL, wake = true,
                           confirmed_at = CASE WHEN $4 THEN now() ELSE confirmed_at END
                       WHERE id = $1";
            let update = sqlx::query(sql).bind(id).bind(status.as_str()).bind(hold.map(Hold::as_str));
            update.bind(verb == Verb::Confirm).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(task)
    }
}

/// The new status and hold, or `None` where the task already is as the verb wants it.
fn transition(task: &Record, verb: Verb) -> Result<Option<(Status, Option<Hold>)>> {
    use Status::{CancelRequested, Queued, Running};

    Ok(match (verb, task.status, task.hold) {
        (Verb::Cancel, Queued | Running, _) => Some((CancelRequested, None)),
        (Verb::Cancel, ..) => None,
        (Verb::Confirm, Running, Some(Hold::Confirmation)) => Some((Running, None)),
        (Verb::Confirm, ..) if task.confirmed_at.is_some() => None,
        (Verb::Confirm, ..) => return Err(task.wrong_state("confirmed")),
        (Verb::Pause, Queued | Running, None) if task.has_batches() => Some((Running, Some(Hold::Paused))),
        (Verb::Pause, Running, Some(Hold::Paused)) => None,
        (Verb::Pause, ..) => return Err(task.wrong_state("paused")),
        (Verb::Resume, Running, Some(Hold::Paused)) => Some((Running, None)),
        (Verb::Resume, Queued | Running, None) => None,
        (Verb::Resume, status, _) if status.is_final() && status != Status::Cancelled && status != Status::Failed => {
            None
        }
        (Verb::Resume, ..) => return Err(task.wrong_state("resumed")),
    })
}

impl Record {
    fn has_batches(&self) -> bool {
        !self.is_handler && !self.is_job
    }

    /// The refusal of a verb, which says how the task stands and what can be done with it.
    pub fn wrong_state(&self, done: &str) -> Error {
        let state = match self.hold {
            Some(Hold::Confirmation) => "waiting for confirmation",
            Some(_) => "paused",
            None => self.status.as_str(),
        };
        let open = matches!(self.status, Status::Queued | Status::Running);
        let kept = self.status.is_final() && self.input_deleted_at.is_none();
        let verbs = [
            ("confirm", self.hold == Some(Hold::Confirmation)),
            ("resume", self.hold == Some(Hold::Paused)),
            ("pause", open && self.hold.is_none() && self.has_batches()),
            ("cancel", open),
            ("wait for", self.status == Status::CancelRequested),
            ("restart", kept && self.is_stopped() && self.restartable && self.job_id.is_none()),
            ("retry", kept && self.failed > 0),
            ("undo", kept && self.options.undoable && self.inserted + self.updated > 0),
        ];
        let verbs: Vec<_> = verbs.iter().filter(|(_, possible)| *possible).map(|(verb, _)| *verb).collect();
        let advice = if verbs.is_empty() {
            "nothing is left to do".into()
        } else {
            format!("you can {} it", verbs.join(" or "))
        };
        let noun = if self.is_job { "job" } else { "task" };
        Error::WrongState(format!("{noun} {} is {state} and cannot be {done}; {advice}", self.id))
    }
}
