//! Where a job stands. It follows from the steps' own rows, so the job stores no cursor that could disagree with them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use waybill_api::{Owner, Status, TaskId};
use waybill_ledger::{Record, Stored};
use waybill_messages::Diagnostic;

use super::step::{FAIL, NEXT, Step, successor};
use crate::error::{Result, ServiceError};
use crate::registry::KindConfig;

/// What a job keeps of its definition, so that editing that never changes a running job.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub steps: Vec<(Step, KindConfig)>,
    /// The creator's roles, for the steps' `authorize`.
    pub roles: Vec<String>,
    /// Where relative paths start.
    pub folder: PathBuf,
    /// The files that were stored when the job was started, by step. Retention looks for their keys here.
    #[serde(default)]
    pub files: BTreeMap<String, StepFile>,
    /// For a job that is an undo: the task that each step takes back.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub undoes: BTreeMap<String, TaskId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepFile {
    pub name: String,
    #[serde(flatten)]
    pub stored: Stored,
}

pub(crate) enum Position<'a> {
    /// The step at this index needs a task, or a restart of its `earlier` one.
    Prepare {
        index: usize,
        earlier: Option<&'a Record>,
        previous: Option<TaskId>,
    },
    /// The file of this task, of the step at this index, has yet to reach its output.
    Deliver(usize, &'a Record),
    Running(&'a Record),
    Over(Status, Option<Diagnostic>),
}

impl Snapshot {
    /// A step for each of these tasks, of the kind that undoes it. Rows that stay keep no other step from running.
    pub(crate) fn of_undo(tasks: Vec<(&Record, KindConfig)>, owner: &Owner) -> Self {
        let mut snapshot = Self { roles: owner.roles.clone(), ..Self::default() };
        for (task, config) in tasks {
            let step = Step::new(&config.name).named(format!("undo-{}", task.id)).on(Status::Failed, NEXT);
            snapshot.undoes.insert(step.name().to_owned(), task.id);
            snapshot.steps.push((step, KindConfig { title: format!("{} (#{})", task.source_name, task.id), ..config }));
        }
        snapshot
    }

    pub(crate) fn to_template(&self) -> Result<serde_json::Value> {
        serde_json::to_value(self).map_err(|error| ServiceError::invalid(error.to_string()))
    }
    /// Walks from the first step along the ways that the steps' endings chose. `tasks` are the steps and
    /// their retries, oldest first.
    pub(crate) fn position<'a>(&self, job: &Record, tasks: &'a [Record]) -> Position<'a> {
        let steps: Vec<&Step> = self.steps.iter().map(|(step, _)| step).collect();
        let (mut at, mut previous, mut status) = (Some(0), None, Status::Succeeded);
        while let Some((index, step)) = at.and_then(|index| Some((index, *steps.get(index)?))) {
            let name = step.name();
            let Some(first) = tasks.iter().rfind(|task| task.step.as_deref() == Some(name)) else {
                return Position::Prepare { index, earlier: None, previous };
            };
            let task = deciding_task(first, job, tasks);
            let is_earlier = task.job_execution != Some(job.execution);
            let then = match task.status {
                status if !status.is_final() => return Position::Running(task),
                _ if is_earlier && chain(first, tasks).any(|task| task.undo_id.is_some()) => {
                    return Position::Prepare { index, earlier: None, previous };
                }
                Status::Failed | Status::Cancelled if is_earlier => {
                    return Position::Prepare { index, earlier: Some(task), previous };
                }
                Status::Cancelled => {
                    let error = Diagnostic::new("step_cancelled", message!(step_cancelled, name));
                    return Position::Over(Status::Cancelled, Some(error));
                }
                status if is_earlier => step.after_restart(status, task.exit_status.as_deref()),
                status => step.after(status, task.exit_status.as_deref()),
            };
            if then == FAIL {
                return Position::Over(Status::Failed, Some(failed_step(name, task)));
            }
            if task.status != Status::Succeeded {
                status = Status::PartialFailed;
            } else if step.output.is_some() && !task.is_delivered {
                return Position::Deliver(index, task);
            }
            (at, previous) = (successor(&steps, index, then), Some(first.id));
        }
        let is_futile =
            !self.undoes.is_empty() && tasks.iter().all(|task| task.status == Status::Failed && task.succeeded == 0);
        Position::Over(if is_futile { Status::Failed } else { status }, None)
    }
}

/// A step's task, and those that have taken over from it.
pub(crate) fn chain<'a>(first: &'a Record, tasks: &'a [Record]) -> impl Iterator<Item = &'a Record> {
    std::iter::successors(Some(first), |task| tasks.iter().find(|next| Some(next.id) == task.superseded_by))
}

/// The task whose ending counts for a step: one that stopped an earlier execution of the job may have been retried since.
fn deciding_task<'a>(mut task: &'a Record, job: &Record, tasks: &'a [Record]) -> &'a Record {
    while task.is_failed_or_cancelled()
        && task.job_execution != Some(job.execution)
        && let Some(retry) = tasks.iter().find(|retry| Some(retry.id) == task.superseded_by)
    {
        task = retry;
    }
    task
}

fn failed_step(name: &str, task: &Record) -> Diagnostic {
    let cause = task.error.as_ref().map(|error| format!(": {}", error.message)).unwrap_or_default();
    let ending = task.exit_status.as_deref().unwrap_or(task.status.as_str());
    let error = Diagnostic::new("step_failed", message!(step_ended, name, task_id = task.id, ending, cause));
    task.error.iter().filter_map(|error| error.advice.as_ref()).fold(error, Diagnostic::advise)
}
