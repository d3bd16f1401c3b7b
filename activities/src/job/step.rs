//! A job's steps, and where their endings lead. Where a job stands follows from the steps' own rows, so it has no cursor.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use waybill_api::{Owner, Param, ParamType, Params, Status, TaskId};
use waybill_ledger::{Record, Stored};
use waybill_messages::{Diagnostic, Message};

use crate::error::{Result, ServiceError};
use crate::registry::KindConfig;

pub(super) const NEXT: &str = "next";
pub(super) const END: &str = "end";
pub(super) const FAIL: &str = "fail";
const ENDINGS: [Status; 3] = [Status::Succeeded, Status::PartialFailed, Status::Failed];

/// One step of a [`Job`](super::Job).
///
/// In its file and its text parameters, `{name}` stands for a parameter of the job, and `{context.name}` for a value
/// that an earlier step left in the context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    kind: String,
    name: Option<String>,
    pub(super) file: Option<String>,
    #[serde(default)]
    pub(crate) newest: bool,
    #[serde(default)]
    pub(super) params: Params,
    #[serde(default)]
    pub(super) on: BTreeMap<String, String>,
}

impl Step {
    /// A step that runs this kind, and is named after it.
    pub fn new(kind: impl Into<String>) -> Self {
        Self { kind: kind.into(), name: None, file: None, newest: false, params: Params::new(), on: BTreeMap::new() }
    }

    /// Names the step, which a job needs if it runs one kind twice.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The path or store URL of its input, which a worker reads when the step's turn comes. `{upload}` is the file
    /// that the job was started with. A name with `*` takes the one file that matches, which no earlier run has loaded.
    #[must_use]
    pub fn file(mut self, file: impl Into<String>) -> Self {
        self.file = Some(file.into());
        self
    }

    /// Takes the newest of several files that match, as a sync always does. Otherwise they fail the job.
    #[must_use]
    pub fn newest(mut self) -> Self {
        self.newest = true;
        self
    }

    /// Sets a parameter. The job's own are passed on to a kind that declares the same names.
    #[must_use]
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    /// Says what follows if the step ends as `succeeded`, `partial_failed` or `failed`: a step's name, `next`, `end` or
    /// `fail`. By default a failed step fails the job, and any other leads to the next.
    #[must_use]
    pub fn on(self, status: Status, then: impl Into<String>) -> Self {
        self.on_exit(status.as_str(), then)
    }

    /// Says the same for one of its kind's [`exit_statuses`](waybill_api::Kind::exit_statuses), which goes before the status.
    #[must_use]
    pub fn on_exit(mut self, exit_status: impl Into<String>, then: impl Into<String>) -> Self {
        self.on.insert(exit_status.into(), then.into());
        self
    }

    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.kind)
    }

    /// Sets a parameter to a value that has no placeholders. A mapping adds to the one that it has.
    pub(crate) fn settle(&mut self, name: &str, value: &Value) {
        match (self.params.entry(name).or_insert(Value::Null), value) {
            (Value::Object(pairs), Value::Object(more)) => pairs.extend(more.clone()),
            (place, Value::String(text)) => *place = text.replace('{', "{{").replace('}', "}}").into(),
            (place, value) => *place = value.clone(),
        }
    }

    pub(super) fn kind(&self) -> &str {
        &self.kind
    }

    /// Whether a `*` in its file may match several.
    pub(super) fn has_pattern(&self) -> bool {
        self.file.as_deref().is_some_and(|file| file.contains('*'))
    }

    pub(crate) fn reads_upload(&self) -> bool {
        self.file.as_deref() == Some("{upload}")
    }

    pub(super) fn after(&self, status: Status, exit_status: Option<&str>) -> &str {
        let then = exit_status.and_then(|exit| self.on.get(exit)).or(self.on.get(status.as_str()));
        then.map_or(if status == Status::Failed { FAIL } else { NEXT }, String::as_str)
    }

    /// What follows when a restart meets this ending. It passes over a step that stopped the job though it completed.
    pub(super) fn after_restart(&self, status: Status, exit_status: Option<&str>) -> &str {
        let is_its_own = exit_status.is_some_and(|exit| self.on.contains_key(exit));
        match self.after(status, exit_status) {
            FAIL if status == Status::PartialFailed || (status == Status::Succeeded && is_its_own) => NEXT,
            then => then,
        }
    }

    /// All that can follow it.
    pub(super) fn ways(&self) -> impl Iterator<Item = &str> {
        let exit_statuses = self.on.keys().map(|exit| Some(exit.as_str())).filter(|exit| !exit.is_some_and(is_ending));
        let endings = exit_statuses.chain([None]).flat_map(|exit| ENDINGS.map(|status| (status, exit)));
        endings.flat_map(|(status, exit)| [self.after(status, exit), self.after_restart(status, exit)])
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.file.as_deref().into_iter().chain(self.params.values().filter_map(Value::as_str))
    }
}

pub(super) fn is_ending(word: &str) -> bool {
    ENDINGS.iter().any(|ending| ending.as_str() == word)
}

/// The step that `then` leads to from the one at `index`.
pub(super) fn successor(steps: &[&Step], index: usize, then: &str) -> Option<usize> {
    match then {
        NEXT => Some(index + 1).filter(|next| *next < steps.len()),
        name => steps.iter().position(|step| step.name() == name),
    }
}

pub(super) const CONTEXT: &str = "context.";

/// Replaces each placeholder with what `value_of` gives for its name.
/// They are `{name}` and `{context.name}`, and `{{` and `}}` stand for braces.
pub(super) fn replace(
    text: &str,
    mut value_of: impl FnMut(&str) -> Result<String, Message>,
) -> Result<String, Message> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(['{', '}']) {
        filled.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            filled.push_str(&rest[..1]);
            rest = &rest[2..];
        } else {
            let unpaired = || message!(unpaired_brace, text = quoted(&text));
            let (name, after) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).ok_or_else(unpaired)?;
            filled.push_str(&value_of(name)?);
            rest = after;
        }
    }
    Ok(filled + rest)
}

pub(super) fn names(text: &str) -> Result<Vec<String>, Message> {
    let mut names = Vec::new();
    replace(text, |name| {
        names.push(name.to_owned());
        Ok(String::new())
    })?;
    Ok(names)
}

pub(super) fn fill(text: &str, params: &Map<String, Value>, context: &Map<String, Value>) -> Result<String, Message> {
    replace(text, |name| match name.strip_prefix(CONTEXT).map_or_else(|| params.get(name), |key| context.get(key)) {
        Some(Value::String(text)) => Ok(text.clone()),
        Some(value) => Ok(value.to_string()),
        None => Err(message!(placeholder_without_value, name)),
    })
}

/// For a date whose default is `{today}` or `{yesterday}`: how long before the job's own day that is.
pub fn days_ago(param: &Param) -> Option<i64> {
    match param.default.as_ref().filter(|_| param.value_type == ParamType::Date)?.as_str()? {
        "{today}" => Some(0),
        "{yesterday}" => Some(1),
        _ => None,
    }
}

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
