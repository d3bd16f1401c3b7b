//! Creating a task or a job from a form, whose fields may come in any order.

use axum::extract::{Request, State};
use axum::http::header::CONTENT_LENGTH;
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use futures::{StreamExt, TryStreamExt};
use tokio::task::JoinError;
use waybill_activities::{Draft, Job, JobDraft};
use waybill_api::{ErrorLimit, InputMode, Options, Owner, Params, Task};
use waybill_ledger::{Error as LedgerError, Stored};

use super::access::Usable;
use super::form::{Fields, OVERHEAD_BYTES, Part, Parts, broken};
use super::openapi::CreationForm;
use super::{Answer, Refusal, Server};
use crate::{Created, ErrorKind, ServiceError, Submission};

/// Create a task, or run a job
///
/// The task exists once the upload is complete. A refusal leaves no task and no file. Send `kind` before `file`, and a
/// request that cannot work is refused before the file is read.
#[utoipa::path(
    post, path = "/", tag = "Tasks",
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, description = "The instance key: a repeat with it means the same task")),
    request_body(content = CreationForm, content_type = "multipart/form-data"),
    responses(
        (status = CREATED, description = "The new task, or the failed or cancelled one with this key, restarted", body = Task),
        (status = OK, description = "The task that has this key, left as it is", body = Task),
    ),
)]
pub(super) async fn create(
    State(server): State<Server>,
    Extension(owner): Extension<Owner>,
    request: Request,
) -> Answer<(StatusCode, Json<Task>)> {
    let creation = Creation::new(server, owner, request.headers())?;
    // A handler is dropped when its client goes away, and would leave the file behind.
    let created = tokio::spawn(creation.run(Parts::of(request).await?)).await;
    Ok(answer(created.map_err(panicked)??))
}

pub(super) fn panicked(error: JoinError) -> ServiceError {
    ServiceError::new(ErrorKind::Internal, message!(processor_unexpected)).because(error)
}

pub(super) fn answer(created: Created) -> (StatusCode, Json<Task>) {
    (if created.existing { StatusCode::OK } else { StatusCode::CREATED }, Json(created.task))
}

struct Creation {
    server: Server,
    owner: Owner,
    instance_key: Option<String>,
    /// The length of the whole form, if the client says it.
    length: Option<u64>,
    fields: Fields,
    file: Option<File>,
}

struct File {
    name: String,
    size: u64,
    stored: Stored,
}

enum Plan {
    Task(Box<Draft>),
    Job(Box<JobDraft>),
}

impl Creation {
    fn new(server: Server, owner: Owner, headers: &HeaderMap) -> Answer<Self> {
        let key = headers.get("idempotency-key").map(|key| String::from_utf8(key.as_bytes().to_vec())).transpose();
        let instance_key = key.map_err(|_| Refusal::invalid(message!(http_key_not_text)))?;
        let length = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        Ok(Self { server, owner, instance_key, length, fields: Fields::default(), file: None })
    }

    async fn run(mut self, parts: Parts) -> Answer<Created> {
        let plan = async {
            self.read(parts).await?;
            self.plan().await
        };
        let (plan, service) = (plan.await, &self.server.service);
        match (plan, self.file) {
            (Ok(Plan::Task(draft)), Some(file)) => Ok(service.requests().create_stored(*draft, file.stored).await?),
            (Ok(Plan::Task(draft)), None) => Ok(service.requests().create(*draft).await?),
            (Ok(Plan::Job(mut draft)), file) => {
                file.iter().for_each(|file| draft.attach(&file.stored));
                draft.keep_to_owner();
                Ok(service.requests().create_job(*draft).await?)
            }
            (Err(refusal), file) => {
                if let Some(file) = file
                    && let Err(error) = service.engine.store.delete(&file.stored.key).await
                {
                    tracing::warn!("a refused upload stays until retention removes it: {error}");
                }
                Err(refusal)
            }
        }
    }

    async fn read(&mut self, mut parts: Parts) -> Answer<()> {
        while let Some(part) = parts.next().await? {
            if part.name == "file" {
                self.file = Some(self.store(part).await?);
            } else {
                self.fields.take(part).await?;
            }
        }
        Ok(())
    }

    /// Until the form names its kind, the file is measured against the most that any of the caller's kinds takes.
    async fn store(&self, part: Part<'_>) -> Answer<File> {
        let unnamed = || Refusal::invalid(message!(http_file_not_upload));
        let name = part.file_name().filter(|name| !name.is_empty()).ok_or_else(unnamed)?.to_owned();
        let candidates = match &self.fields.kind {
            Some(kind) => vec![self.server.permitted(kind, &self.owner)?],
            None => self.server.usable(&self.owner).collect(),
        };
        let (mut max_bytes, mut may_exist) = (None, self.instance_key.is_some());
        for usable in candidates {
            let (most, params) = match usable {
                Usable::Kind(config, kind) => {
                    ((kind.input == InputMode::File).then_some(kind.max_bytes), &config.params)
                }
                Usable::Job(job) => (self.server.upload_limit(job), &job.params),
            };
            max_bytes = max_bytes.max(most);
            let runs_once = matches!(usable, Usable::Job(job) if job.once);
            may_exist |= most.is_some() && (runs_once || params.iter().any(|param| param.identifying));
        }
        let max_bytes = max_bytes.ok_or_else(|| match &self.fields.kind {
            Some(kind) => takes_no_file(kind),
            None => Refusal::forbidden(message!(http_no_kind_takes_file)),
        })?;
        if self.length.is_some_and(|length| length.saturating_sub(OVERHEAD_BYTES as u64) > max_bytes) {
            return Err(LedgerError::TooLarge(max_bytes).into());
        }
        let engine = &self.server.service.engine;
        // A task that exists needs no slot.
        if !may_exist {
            engine.ledger.check_limit(&self.owner.id, engine.policy.task_limit).await?;
        }
        let mut size = 0;
        match engine.store.upload(part.bytes().inspect_ok(|bytes| size += bytes.len() as u64).boxed(), max_bytes).await
        {
            Ok(stored) => Ok(File { name, size, stored }),
            Err(LedgerError::Upload(cause)) => Err(broken(cause)),
            Err(error) => Err(error.into()),
        }
    }

    async fn plan(&self) -> Answer<Plan> {
        let (Fields { kind, corrects, params, .. }, mut options) = (&self.fields, waybill_api::Options::default());
        self.fields.options.lay_over(&mut options);
        let kind = kind.as_deref().ok_or_else(|| Refusal::invalid(message!(http_kind_missing)))?;
        let submission = self.instance_key.iter().fold(Submission::new(kind), Submission::instance_key);
        let submission = params.iter().fold(submission, |so_far, (name, value)| so_far.param(name, value.clone()));
        let mut submission = submission.options(options.clone());
        if let Some(id) = corrects {
            submission = submission.corrects(self.server.task(*id, &self.owner).await?.id);
        } else if self.server.owned_feed(&self.owner).is_some() {
            return Err(Refusal::forbidden(message!(http_feed_only_corrects)));
        }
        match self.server.permitted(kind, &self.owner)? {
            Usable::Job(job) if self.file.is_some() && self.server.upload_limit(job).is_none() => {
                Err(takes_no_file(kind))
            }
            Usable::Job(job) => {
                refuse_paths(job, params)?;
                let name = self.file.as_ref().map(|file| file.name.as_str());
                let draft = self.server.service.requests().draft_job(&submission, &self.owner, name).await?;
                self.refuse_beyond(draft.max_bytes).map(|()| Plan::Job(draft.into()))
            }
            Usable::Kind(config, _) => {
                refuse_loosening(&config.options, &options)?;
                let (input, name) =
                    self.file.as_ref().map_or((InputMode::None, ""), |file| (InputMode::File, &file.name));
                let request = waybill_activities::Request { submission: &submission, owner: &self.owner, input, name };
                let draft = self.server.service.requests().draft(request).await?;
                self.refuse_beyond(draft.max_bytes).map(|()| Plan::Task(draft.into()))
            }
        }
    }

    fn refuse_beyond(&self, max_bytes: u64) -> Answer<()> {
        match &self.file {
            Some(file) if file.size > max_bytes => Err(LedgerError::TooLarge(max_bytes).into()),
            _ => Ok(()),
        }
    }
}

fn takes_no_file(kind: &str) -> Refusal {
    Refusal::invalid(message!(http_takes_no_file, kind))
}

fn refuse_paths(job: &Job, given: &Params) -> Answer<()> {
    let is_needed = |name: &String| job.params.iter().any(|param| param.name == *name && param.required);
    let Some(name) = job.path_params().into_iter().find(|name| given.contains_key(name) || is_needed(name)) else {
        return Ok(());
    };
    Err(Refusal::forbidden(message!(http_path_parameter, name)))
}

/// A kind's limits are its operator's word.
fn refuse_loosening(set: &Options, given: &Options) -> Answer<()> {
    let is_within = |given, set| match (given, set) {
        (ErrorLimit::Count(given), ErrorLimit::Count(set)) => given <= set,
        (ErrorLimit::Percent(given), ErrorLimit::Percent(set)) => given <= set,
        (given, _) => given == ErrorLimit::Count(0),
    };
    let (field, limit) = match (given.rate.zip(set.rate), given.max_errors.zip(set.max_errors)) {
        (Some((given, set)), _) if given > set => ("rate", set.to_string()),
        (_, Some((given, set))) if !is_within(given, set) => ("max_errors", set.to_string()),
        _ => return Ok(()),
    };
    Err(Refusal::invalid(message!(http_limit_raised, field, limit)).of_field(field))
}
