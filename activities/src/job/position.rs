//! Where a job stands. It follows from the steps' own rows, so the job stores no cursor that could disagree with them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use waybill_api::engine::Bilingual;
use waybill_api::{Status, TaskId};
use waybill_ledger::{Record, Stored};

use super::step::{FAIL, Step, successor};
use crate::registry::KindConfig;

/// What a job keeps of its definition, so that editing that never changes a running job.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub steps: Vec<(Step, KindConfig)>,
    /// The creator's roles, for the steps' `authorize`.
    pub roles: Vec<String>,
    /// Where relative paths start.
    pub folder: PathBuf,
    /// The files that were stored when the job was started, by step. Retention looks for their keys here.
    #[serde(default)]
    pub files: BTreeMap<String, StepFile>,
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
    Running(&'a Record),
    Over(Status, Option<Bilingual>),
}

impl Snapshot {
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
                Status::Failed | Status::Cancelled if is_earlier => {
                    return Position::Prepare { index, earlier: Some(task), previous };
                }
                Status::Cancelled => {
                    let error = Bilingual::new(
                        "step_cancelled",
                        format!("the step {name} was cancelled"),
                        format!("步骤 {name} 已取消"),
                    );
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
            }
            (at, previous) = (successor(&steps, index, then), Some(first.id));
        }
        Position::Over(status, None)
    }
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

fn failed_step(name: &str, task: &Record) -> Bilingual {
    let cause = task.error.as_ref().map(|error| format!(": {}", error.message)).unwrap_or_default();
    let ending = task.exit_status.as_deref().unwrap_or(task.status.as_str());
    let english = format!("the step {name} (task {}) ended as {ending}{cause}", task.id);
    let error = Bilingual::new("step_failed", english, format!("步骤 {name}（任务 {}）没有成功{cause}", task.id));
    task.error
        .iter()
        .filter_map(|error| error.advice.as_ref())
        .fold(error, |error, advice| error.advise(advice, advice))
}
