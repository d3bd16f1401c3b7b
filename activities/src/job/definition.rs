//! What a job is made of, and the mistakes that can be found before it runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use waybill_api::{InputMode, Owner, Param, ParamType, Params, Status};

use super::placeholders::{self, CONTEXT, days_ago};
use crate::error::Result;
use crate::text::kind_name;

pub(super) const NEXT: &str = "next";
pub(super) const END: &str = "end";
pub(super) const FAIL: &str = "fail";
pub(super) const UPLOAD: &str = "upload";

/// A named list of steps, each of which runs as a task.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// The stored name, under the same rules as a kind's.
    pub name: String,
    /// The name shown to people.
    pub title: String,
    /// The parameters. A placeholder that none declares adds a required text parameter.
    pub params: Vec<Param>,
    /// Who may run the job over HTTP: owner ids, `role:NAME`, or `*`.
    pub allow: Vec<String>,
    /// The zone whose date `{today}` is. A schedule sets it.
    #[doc(hidden)]
    pub time_zone: String,
    pub(crate) steps: Vec<Step>,
    /// Whether a step reads the file that the job is started with.
    pub(crate) takes_upload: bool,
    pub(crate) schedule: Option<Schedule>,
}

#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    pub cron: String,
    pub time_zone: String,
    pub owner: Owner,
}

/// One step of a [`Job`].
///
/// In its file and its text parameters, `{name}` stands for a parameter of the job, and `{context.name}` for a value
/// that an earlier step left in the context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    kind: String,
    name: Option<String>,
    pub(super) file: Option<String>,
    #[serde(default)]
    pub(super) params: Params,
    #[serde(default)]
    on: BTreeMap<String, String>,
}

impl Step {
    /// A step that runs this kind, and is named after it.
    pub fn new(kind: impl Into<String>) -> Self {
        Self { kind: kind.into(), name: None, file: None, params: Params::new(), on: BTreeMap::new() }
    }

    /// Names the step, which a job needs if it runs one kind twice.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The path or store URL of its input, which a worker reads when the step's turn comes. A name with `*` takes the
    /// newest match, and `{upload}` the file that the job was started with.
    #[must_use]
    pub fn file(mut self, file: impl Into<String>) -> Self {
        self.file = Some(file.into());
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
    pub fn on(mut self, status: Status, then: impl Into<String>) -> Self {
        self.on.insert(status.to_string(), then.into());
        self
    }

    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.kind)
    }

    pub(super) fn kind(&self) -> &str {
        &self.kind
    }

    pub(crate) fn reads_upload(&self) -> bool {
        self.file.as_deref() == Some("{upload}")
    }

    pub(super) fn after(&self, status: Status) -> &str {
        self.on.get(status.as_str()).map_or(if status == Status::Failed { FAIL } else { NEXT }, String::as_str)
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.file.as_deref().into_iter().chain(self.params.values().filter_map(Value::as_str))
    }
}

/// Finds the input that a kind takes.
type InputOf<'a> = &'a dyn Fn(&str) -> Result<InputMode>;

const ENDINGS: [Status; 3] = [Status::Succeeded, Status::PartialFailed, Status::Failed];

impl Job {
    /// A job with no steps yet.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Self {
            title: name.clone(),
            name,
            params: Vec::new(),
            allow: Vec::new(),
            time_zone: "UTC".into(),
            steps: Vec::new(),
            takes_upload: false,
            schedule: None,
        }
    }

    /// Adds a step after those so far.
    #[must_use]
    pub fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Declares a parameter.
    #[must_use]
    pub fn param(mut self, param: Param) -> Self {
        self.params.push(param);
        self
    }

    /// Runs the job for `owner` by a five-field cron expression, in a time zone such as `UTC` or `Asia/Shanghai`.
    /// As in cron, a day that matches either day field counts, and a change of the clocks neither drops a run nor
    /// doubles it. A run is skipped while the one before is unfinished.
    #[must_use]
    pub fn schedule(mut self, cron: impl Into<String>, time_zone: impl Into<String>, owner: Owner) -> Self {
        self.time_zone = time_zone.into();
        self.schedule = Some(Schedule { cron: cron.into(), time_zone: self.time_zone.clone(), owner });
        self
    }

    /// The kinds of the steps that read the job's own file.
    #[doc(hidden)]
    pub fn upload_kinds(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter(|step| self.takes_upload && step.reads_upload()).map(Step::kind)
    }

    /// The parameters that go into a file's path, which only a trusted caller may give.
    #[doc(hidden)]
    pub fn path_params(&self) -> Vec<String> {
        let files = self.steps.iter().filter_map(|step| step.file.as_deref());
        files.flat_map(|file| placeholders::names(file).unwrap_or_default()).collect()
    }

    /// Finds the mistakes in the definition, and declares the parameters that only placeholders name.
    pub(crate) fn check(&mut self, input_of: InputOf<'_>) -> Result<(), String> {
        if self.steps.is_empty() {
            return Err("it has no steps".into());
        }
        // A parameter of that name can still give a path in place of the file.
        if self.steps.iter().any(Step::reads_upload) && !self.params.iter().any(|param| param.name == UPLOAD) {
            self.takes_upload = true;
            let path = Param::new(UPLOAD, ParamType::Text);
            self.params.push(if self.schedule.is_some() { path } else { path.optional() });
        }
        for (index, step) in self.steps.iter().enumerate() {
            let mistake = |mistake| format!("the step {}: {mistake}", step.name());
            self.check_step(index, step, input_of).map_err(mistake)?;
            for text in step.texts() {
                for name in placeholders::names(text).map_err(mistake)? {
                    if !name.starts_with(CONTEXT) && !self.params.iter().any(|param| param.name == name) {
                        self.params.push(Param::new(name, ParamType::Text));
                    }
                }
            }
        }
        if let Some(param) = self.params.iter().find(|param| param.required && self.schedule.is_some()) {
            return Err(format!("it has a schedule, so its parameter `{}` needs a default", param.name));
        }
        if self.params.iter().any(|param| days_ago(param).is_some())
            && jiff::tz::TimeZone::get(&self.time_zone).is_err()
        {
            return Err(format!("there is no time zone {:?}", self.time_zone));
        }
        self.check_for_loops()
    }

    fn check_step(&self, index: usize, step: &Step, input_of: InputOf<'_>) -> Result<(), String> {
        kind_name(step.name())?;
        if [NEXT, END, FAIL].contains(&step.name())
            || self.steps[..index].iter().any(|other| other.name() == step.name())
        {
            return Err("its name is taken; give it another `name`".into());
        }
        match (input_of(&step.kind).map_err(|error| error.to_string())?, &step.file) {
            (InputMode::File, Some(_)) | (InputMode::None, None) => {}
            (InputMode::File, None) => return Err("its kind needs a `file`".into()),
            (InputMode::None, Some(_)) => return Err("its kind takes no file".into()),
            _ => return Err("its kind takes an input that a job cannot give".into()),
        }
        for (status, then) in &step.on {
            if !ENDINGS.iter().any(|ending| ending.as_str() == status) {
                return Err(format!("`on` takes succeeded, partial_failed and failed, not {status}"));
            }
            if ![NEXT, END, FAIL].contains(&then.as_str()) && !self.steps.iter().any(|step| step.name() == then) {
                return Err(format!("`on` leads to {then}, which is neither a step nor next, end or fail"));
            }
        }
        Ok(())
    }

    /// Strikes out the steps that lead to no other. Those that remain are in a loop, or lead to one.
    fn check_for_loops(&self) -> Result<(), String> {
        let steps: Vec<&Step> = self.steps.iter().collect();
        let mut left: Vec<usize> = (0..steps.len()).collect();
        let leads_on = |index: usize, left: &[usize]| {
            // After a restart, a step that failed the job by ending partly failed leads to the next.
            let passed_over = (steps[index].after(Status::PartialFailed) == FAIL).then_some(NEXT);
            let mut ways = ENDINGS.iter().map(|status| steps[index].after(*status)).chain(passed_over);
            ways.any(|then| successor(&steps, index, then).is_some_and(|next| left.contains(&next)))
        };
        while let Some(at) = left.iter().position(|index| !leads_on(*index, &left)) {
            left.remove(at);
        }
        let names: Vec<_> = left.iter().map(|index| steps[*index].name()).collect();
        if names.is_empty() { Ok(()) } else { Err(format!("its steps form a loop: {}", names.join(", "))) }
    }
}

/// The step that `then` leads to from the one at `index`.
pub(super) fn successor(steps: &[&Step], index: usize, then: &str) -> Option<usize> {
    match then {
        NEXT => Some(index + 1).filter(|next| *next < steps.len()),
        name => steps.iter().position(|step| step.name() == name),
    }
}
