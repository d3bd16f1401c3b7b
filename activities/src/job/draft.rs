//! Checks a job's submission, and drafts the tasks of its steps.

use std::collections::BTreeMap;
use std::path::Path;

use async_recursion::async_recursion as boxed;
use jiff::{Timestamp, ToSpan};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use waybill_api::{ErrorLimit, InputMode, Options, Owner, Params};
use waybill_ledger::{NewTask, Stored};
use waybill_sheets::{ACCEPT, add_accepted, without_accepted};

use super::definition::{Job, UPLOAD};
use super::position::{Snapshot, StepFile};
use super::step;
use super::step::{CONTEXT, Step, days_ago};
use crate::engine::Engine;
use crate::error::{Result, ServiceError};
use crate::failure::forbidden;
use crate::location::Location;
use crate::registry::KindConfig;
use crate::request::{Draft, Request, Submission, base_name, blank_task, check_owner, params, source_name};
use waybill_sheets::write::Ending;

/// A job that has been accepted, and that lacks only the files which it is started with.
pub struct JobDraft {
    task: NewTask,
    snapshot: Snapshot,
    once: bool,
    /// The largest file that each of its steps takes.
    pub max_bytes: u64,
}

/// A step of a job that has no definition, such as `waybill load` makes.
pub struct LoadStep {
    pub name: String,
    pub file_name: String,
    pub submission: Submission,
}

impl JobDraft {
    /// Gives the job its own file, which the steps with `{upload}` read.
    pub fn attach(&mut self, stored: &Stored) {
        (self.task.source_key, self.task.input_fingerprint) = (Some(stored.key.clone()), Some(stored.sha256.clone()));
        for (step, _) in self.snapshot.steps.iter().filter(|(step, _)| step.reads_upload()) {
            let file = StepFile { name: self.task.source_name.clone(), stored: stored.clone() };
            self.snapshot.files.insert(step.name().to_owned(), file);
        }
    }

    /// Lets no row of the job's own file fail, but in a step that says what may.
    pub(crate) fn take_upload_whole(&mut self) {
        for (step, config) in &mut self.snapshot.steps {
            if step.reads_upload() && !step.goes_on_after_failures() {
                config.options.max_errors.get_or_insert(ErrorLimit::Count(0));
            }
        }
    }

    /// Gives one step a file.
    pub fn attach_to(&mut self, step: &LoadStep, stored: &Stored) {
        self.snapshot
            .files
            .insert(step.name.clone(), StepFile { name: step.file_name.clone(), stored: stored.clone() });
    }

    /// For a caller who is not trusted: another owner's instance of a job that runs once is refused.
    pub fn keep_to_owner(&mut self) {
        self.task.keeps_to_owner = true;
    }

    pub(crate) fn file_keys(&self) -> Vec<String> {
        self.snapshot.files.values().map(|file| file.stored.key.clone()).collect()
    }

    pub(crate) fn into_task(self) -> Result<NewTask> {
        // The steps' files are the input of a job that has none of its own.
        let files: Vec<_> = self.snapshot.files.iter().map(|(step, file)| (step, &file.stored.sha256)).collect();
        let of_files = (!files.is_empty()).then(|| hex::encode(Sha256::digest(json!(files).to_string())));
        let template = self.snapshot.to_template()?;
        let params: BTreeMap<_, _> = without_accepted(&self.task.params).into_iter().collect();
        let once_key =
            self.once.then(|| hex::encode(Sha256::digest(json!([params, self.task.input_fingerprint]).to_string())));
        Ok(NewTask { template, once_key, input_fingerprint: self.task.input_fingerprint.or(of_files), ..self.task })
    }
}

impl Engine {
    /// `upload` is the name of the file that the job is started with, and `now` the time of its firing.
    #[boxed]
    pub(crate) async fn draft_job<'a>(
        &'a self,
        submission: &'a Submission,
        owner: &'a Owner,
        upload: Option<&'a str>,
        now: Timestamp,
    ) -> Result<JobDraft> {
        let job = self.registry.job(&submission.kind)?;
        let mut options = Options::default();
        (options.language, options.confirm) = (submission.options.language, submission.options.confirm);
        if submission.options != options {
            let message = message!(job_options);
            return Err(ServiceError::invalid(message));
        }
        let mut params =
            params::resolve(&job.params, false, &with_days(job, &without_accepted(&submission.params), now))?;
        add_accepted(&mut params, submission.params.get(ACCEPT).unwrap_or(&Value::Null));
        match (job.takes_upload && !params.contains_key(UPLOAD), upload) {
            (true, None) => return Err(ServiceError::invalid(message!(job_needs_file, job_name = job.name))),
            (false, Some(_)) => return Err(ServiceError::invalid(message!(job_takes_no_file, job_name = job.name))),
            _ => {}
        }
        let mut task = NewTask {
            instance_key: submission.key(&job.params, &params)?,
            parent_id: submission.corrected(upload.is_some())?,
            params,
            options,
            restartable: job.restartable,
            ..blank_task(&job.name, owner)
        };
        if let Some(name) = upload {
            (task.input_mode, task.source_name) = (InputMode::File, source_name(base_name(name), &job.name));
        }
        let mut steps = Vec::new();
        for step in &job.steps {
            let file = upload.filter(|_| step.reads_upload());
            let mut config = self.registry.kind(step.kind())?.clone();
            config.options.language = task.options.language.or(config.options.language);
            config.options.confirm |= task.options.confirm && step.file.is_some();
            steps.push((step.clone(), config, file));
        }
        Ok(JobDraft { once: job.once, ..self.draft_steps(task, steps, owner).await? })
    }

    /// Each step's submission may have a template and options of its own.
    #[boxed]
    pub(crate) async fn draft_load<'a>(
        &'a self,
        submission: &'a Submission,
        name: &'a str,
        loads: &'a [LoadStep],
        owner: &'a Owner,
    ) -> Result<JobDraft> {
        let mut steps = Vec::new();
        for LoadStep { name, file_name, submission } in loads {
            let mut config = self.registry.kind(&submission.kind)?.clone();
            (config.template, config.options) =
                (submission.template.clone().unwrap_or_default(), submission.options.clone());
            let mut step = Step::new(&config.name).named(name);
            submission.params.iter().for_each(|(name, value)| step.settle(name, value));
            steps.push((step, config, Some(file_name.as_str())));
        }
        let task = NewTask {
            source_name: source_name(name, &submission.kind),
            instance_key: params::instance_key(submission.instance_key.as_deref(), &[], &Params::new())?,
            params: submission.params.clone(),
            ..blank_task(&submission.kind, owner)
        };
        self.draft_steps(task, steps, owner).await
    }

    /// Refuses before the job starts whatever does not depend on an earlier step.
    async fn draft_steps(
        &self,
        task: NewTask,
        steps: Vec<(Step, KindConfig, Option<&str>)>,
        owner: &Owner,
    ) -> Result<JobDraft> {
        check_owner(owner)?;
        let mut max_bytes = u64::MAX;
        for (step, config, file) in &steps {
            let code = self.registry.implementation(&config.processor)?;
            let mut names = step.texts().flat_map(|text| step::names(text).unwrap_or_default());
            let checked = match names.any(|name| name.starts_with(CONTEXT)) {
                true => code.authorize(owner).await.map_err(forbidden),
                false => {
                    let (values, here) = ((&task.params, &Map::new()), Path::new(""));
                    step.destination(values, here)?;
                    let name = if file.is_some() { None } else { step.source(values, here)?.map(|it| it.name()) };
                    self.draft_step(step, config, values, file.or(name.as_deref()), owner).await.map(drop)
                }
            };
            checked.map_err(|error| of_step(step, error))?;
            max_bytes = file.map_or(max_bytes, |_| max_bytes.min(code.kind.max_bytes));
        }
        let steps = steps.into_iter().map(|(step, config, _)| (step.without_query(), config)).collect();
        let snapshot =
            Snapshot { steps, roles: owner.roles.clone(), folder: std::env::current_dir()?, ..Snapshot::default() };
        Ok(JobDraft { task: NewTask { is_job: true, ..task }, snapshot, once: false, max_bytes })
    }

    /// The step's task, from the job's parameters and context, and the name of its file.
    pub(crate) async fn draft_step(
        &self,
        step: &Step,
        config: &KindConfig,
        (params, context): Values<'_>,
        file: Option<&str>,
        owner: &Owner,
    ) -> Result<Draft> {
        let fill = |text: &str| step::fill(text, params, context).map_err(ServiceError::invalid);
        let mut submission = Submission::new(&config.name);
        submission.params = params.clone();
        submission.params.retain(|name, _| config.params.iter().any(|param| param.name == *name));
        if let Some(format) = step.output.as_deref().and_then(Ending::of_name)
            && config.params.iter().any(|param| param.name == "format")
        {
            submission.params.insert("format".into(), format.to_string().into());
        }
        for (name, value) in &step.params {
            let filled = value.as_str().map(fill).transpose()?;
            submission.params.insert(name.clone(), filled.map_or_else(|| value.clone(), Value::String));
        }
        let code = self.registry.implementation(&config.processor)?;
        if let (Some(codes), Some(_)) = (params.get(ACCEPT), waybill_imports::view::of(&code.kind)) {
            add_accepted(&mut submission.params, codes);
        }
        let input = if file.is_some() { InputMode::File } else { InputMode::None };
        let request = Request { submission: &submission, owner, input, name: file.unwrap_or_default() };
        Draft::of_kind(config, code, &self.pools.business, request, None).await
    }
}

/// A job's parameters and its context.
type Values<'a> = (&'a Params, &'a Map<String, Value>);

impl Step {
    /// Where its file is.
    pub(crate) fn source(&self, values: Values<'_>, base: &Path) -> Result<Option<Location>> {
        self.file.as_deref().map(|text| self.locate(text, values, base)).transpose()
    }

    /// Where its file goes.
    pub(crate) fn destination(&self, values: Values<'_>, base: &Path) -> Result<Option<Location>> {
        self.output.as_deref().map(|text| self.locate(text, values, base)).transpose()
    }

    fn locate(&self, text: &str, (params, context): Values<'_>, base: &Path) -> Result<Location> {
        let filled = step::fill(text, params, context).map_err(ServiceError::invalid);
        filled.and_then(|text| Location::of(Path::new(&text), base)).map_err(|error| of_step(self, error))
    }

    /// A stored step with the query that the job's definition has for it now.
    pub(crate) fn with_query<'a>(&'a self, job: Result<&'a Job>) -> Result<&'a Self> {
        if !self.lacks_query {
            return Ok(self);
        }
        let is_same = |step: &&Self| step.name() == self.name() && (*step).clone().without_query().file == self.file;
        let changed = || of_step(self, ServiceError::invalid(message!(step_url_changed)));
        job.ok().and_then(|job| job.steps.iter().find(is_same)).ok_or_else(changed)
    }
}

/// The given parameters, and the dates that default to a day of the firing.
fn with_days(job: &Job, given: &Params, now: Timestamp) -> Params {
    let mut params = given.clone();
    for param in job.params.iter().filter(|param| given.get(&param.name).is_none_or(Value::is_null)) {
        if let (Some(days), Ok(now)) = (days_ago(param), now.in_tz(&job.time_zone)) {
            params.insert(param.name.clone(), now.date().saturating_sub(days.days()).to_string().into());
        }
    }
    params
}

pub(crate) fn of_step(step: &Step, error: ServiceError) -> ServiceError {
    error.about(message!(step_cannot_start, step = step.name()))
}
