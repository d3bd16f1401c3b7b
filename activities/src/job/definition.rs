//! What a job is made of, and the mistakes that can be found before it runs.

use waybill_api::{InputMode, Kind, Owner, Param, ParamType};
use waybill_messages::Message;

use super::step;
use super::step::{CONTEXT, END, FAIL, NEXT, Step, days_ago, is_ending, successor};
use crate::error::Result;
use crate::request::params::kind_name;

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
    /// Whether the job, its scope, its parameters and its file are one instance, whoever starts it.
    pub once: bool,
    /// Whether a run that failed or was cancelled may be restarted.
    pub restartable: bool,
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

/// Finds what a kind's processor declares.
type KindOf<'a> = &'a dyn Fn(&str) -> Result<Kind>;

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
            once: false,
            restartable: true,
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

    /// Makes the job, its scope, its parameters and its file one instance, whoever starts it, by hand or by schedule.
    ///
    /// A second start leaves an unfinished or complete run as it is, and restarts one that failed or was cancelled.
    #[must_use]
    pub fn once(mut self) -> Self {
        self.once = true;
        self
    }

    /// Forbids restarts.
    #[must_use]
    pub fn no_restart(mut self) -> Self {
        self.restartable = false;
        self
    }

    /// Runs the job for `owner` by a five-field cron expression, in a time zone such as `UTC` or `Asia/Shanghai`.
    /// As in cron, a day that matches either day field counts, and a change of the clocks neither drops a run nor
    /// doubles it. A run that falls due while the one before is unfinished starts when that has ended.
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

    /// The kinds of all its steps.
    #[doc(hidden)]
    pub fn step_kinds(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(Step::kind)
    }

    /// The names and kinds of the steps that fail where several files match their `*`, unless the kind is a sync.
    #[doc(hidden)]
    pub fn steps_of_one_match(&self) -> impl Iterator<Item = (&str, &str)> {
        self.steps.iter().filter(|step| step.has_pattern() && !step.newest).map(|step| (step.name(), step.kind()))
    }

    /// The parameters that go into a file's path, which only a trusted caller may give.
    #[doc(hidden)]
    pub fn path_params(&self) -> Vec<String> {
        let files = self.steps.iter().flat_map(Step::locations);
        files.flat_map(|file| step::names(file).unwrap_or_default()).collect()
    }

    /// Whether any step says what follows if rows of it fail.
    pub(crate) fn goes_on_after_failures(&self) -> bool {
        self.steps.iter().any(Step::goes_on_after_failures)
    }

    /// Finds the mistakes in the definition, and declares the parameters that only placeholders name.
    pub(crate) fn check(&mut self, kind_of: KindOf<'_>) -> Result<(), Message> {
        if self.steps.is_empty() {
            return Err(message!(job_no_steps));
        }
        self.schedule.iter().try_for_each(Schedule::check)?;
        // A parameter of that name can still give a path in place of the file.
        if self.steps.iter().any(Step::reads_upload) && !self.params.iter().any(|param| param.name == UPLOAD) {
            self.takes_upload = true;
            let path = Param::new(UPLOAD, ParamType::Text);
            self.params.push(if self.schedule.is_some() { path } else { path.optional() });
        }
        for (day, placeholder) in [("today", "{today}"), ("yesterday", "{yesterday}")] {
            let is_named = self.steps.iter().flat_map(|step| &step.output).any(|output| output.contains(placeholder));
            if is_named && !self.params.iter().any(|param| param.name == day) {
                self.params.push(Param::new(day, ParamType::Date).default_value(placeholder));
            }
        }
        for (index, step) in self.steps.iter().enumerate() {
            let mistake = |mistake: Message| message!(job_step_mistake, step = step.name(), mistake);
            self.check_step(index, step, kind_of).map_err(mistake)?;
            for text in step.texts() {
                for name in step::names(text).map_err(mistake)? {
                    if !name.starts_with(CONTEXT) && !self.params.iter().any(|param| param.name == name) {
                        self.params.push(Param::new(name, ParamType::Text));
                    }
                }
            }
        }
        if let Some(param) = self.params.iter().find(|param| param.required && self.schedule.is_some()) {
            return Err(message!(job_parameter_needs_default, param_name = param.name));
        }
        if self.params.iter().any(|param| days_ago(param).is_some())
            && jiff::tz::TimeZone::get(&self.time_zone).is_err()
        {
            return Err(message!(job_unknown_zone, time_zone = quoted(&self.time_zone)));
        }
        self.check_for_loops()
    }

    fn check_step(&self, index: usize, step: &Step, kind_of: KindOf<'_>) -> Result<(), Message> {
        kind_name(step.name())?;
        if [NEXT, END, FAIL].contains(&step.name())
            || self.steps[..index].iter().any(|other| other.name() == step.name())
        {
            return Err(message!(step_name_taken));
        }
        let kind = kind_of(step.kind()).map_err(|error| error.to_string())?;
        match (kind.input, &step.file) {
            (InputMode::File, Some(_)) | (InputMode::None, None) => {}
            (InputMode::File, None) => return Err(message!(step_needs_file)),
            (InputMode::None, Some(_)) => return Err(message!(step_takes_no_file)),
            _ => return Err(message!(step_input_unfit)),
        }
        if step.output.is_some() && waybill_imports::view::of(&kind).is_some() {
            return Err(message!(step_has_no_output));
        }
        for (status, then) in &step.on {
            if !is_ending(status) && !kind.exit_statuses.contains(status) {
                let own: String = kind.exit_statuses.iter().map(|exit| format!("{exit}, ")).collect();
                return Err(message!(step_unknown_status, own, status));
            }
            if ![NEXT, END, FAIL].contains(&then.as_str()) && !self.steps.iter().any(|step| step.name() == then) {
                return Err(message!(step_unknown_transition, then));
            }
        }
        Ok(())
    }

    /// Strikes out the steps that lead to no other. Those that remain are in a loop, or lead to one.
    fn check_for_loops(&self) -> Result<(), Message> {
        let steps: Vec<&Step> = self.steps.iter().collect();
        let mut left: Vec<usize> = (0..steps.len()).collect();
        let leads_on = |index: usize, left: &[usize]| {
            steps[index].ways().any(|then| successor(&steps, index, then).is_some_and(|next| left.contains(&next)))
        };
        while let Some(at) = left.iter().position(|index| !leads_on(*index, &left)) {
            left.remove(at);
        }
        let names: Vec<_> = left.iter().map(|index| steps[*index].name()).collect();
        if names.is_empty() { Ok(()) } else { Err(message!(job_loop, names = names.join(", "))) }
    }
}
