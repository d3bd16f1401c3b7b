//! Which kinds and jobs a caller may use, and which tasks they see: their own, or a reader everyone's, made in the very
//! scope that they now have. A narrower one must not read a task that reached further. A wider one may have lost a claim.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, RequestPartsExt};
use serde::Deserialize;
use utoipa::IntoParams;
use waybill_activities::{Job, KindConfig};
use waybill_api::{Action, Kind, Owner, Task, TaskId};
use waybill_ledger::{Error as LedgerError, TaskFilter, clip};

use super::{Answer, Refusal, Server};
use crate::built_in::lacks_only;

#[derive(Clone, Copy)]
pub(super) enum Usable<'a> {
    /// A kind, and what its processor declares.
    Kind(&'a KindConfig, &'a Kind),
    Job(&'a Job),
}

impl<'a> Usable<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Kind(config, _) => &config.name,
            Self::Job(job) => &job.name,
        }
    }

    pub fn title(self) -> &'a str {
        match self {
            Self::Kind(config, _) => &config.title,
            Self::Job(job) => &job.title,
        }
    }
}

impl Server {
    /// The built-in kinds, which would take their table from the caller, allow nobody.
    pub(super) fn usable<'a>(&'a self, owner: &'a Owner) -> impl Iterator<Item = Usable<'a>> {
        let registry = self.service.registry();
        let feed = self.owned_feed(owner);
        let may_use = move |name: &str, allow| feed.map_or_else(|| allows(allow, owner), |feed| feed.kind == name);
        let configs =
            registry.kinds().filter(move |config| may_use(&config.name, &config.allow) && !lacks_only(config));
        let is_limited = |job: &Job| !job.step_kinds().any(|kind| registry.kind(kind).is_ok_and(lacks_only));
        let kinds = configs
            .filter_map(|config| Some(Usable::Kind(config, &registry.implementation(&config.processor).ok()?.kind)));
        kinds.chain(
            registry.jobs().filter(move |job| may_use(&job.name, &job.allow) && is_limited(job)).map(Usable::Job),
        )
    }

    /// Whether the caller may read the tasks of other owners in their scope.
    pub(super) fn is_reader(&self, caller: &Owner) -> bool {
        allows(&self.service.http_settings().readers, caller) && self.owned_feed(caller).is_none()
    }

    /// The largest file that a job can be started with, if it takes one.
    pub(super) fn upload_limit(&self, job: &Job) -> Option<u64> {
        let registry = self.service.registry();
        let code = |kind: &str| registry.implementation(&registry.kind(kind).ok()?.processor).ok();
        job.upload_kinds().filter_map(code).map(|code| code.kind.max_bytes).min()
    }

    /// A kind that is not there and one that is not allowed get the same answer.
    pub(super) fn permitted<'a>(&'a self, name: &str, owner: &'a Owner) -> Answer<Usable<'a>> {
        let wanted = name.to_lowercase();
        let refusal = || message!(http_unknown_kind, name = quoted(&clip(name, 64)));
        self.usable(owner).find(|usable| usable.name() == wanted).ok_or_else(|| Refusal::forbidden(refusal()))
    }

    /// Setting a task to write again needs what creating it would.
    pub(super) async fn require_kind_of(&self, task: &Task, owner: &Owner, need: Need) -> Answer<()> {
        match self.barring_kind(task, owner, need).await? {
            None => Ok(()),
            Some(kind) => Err(Refusal::forbidden(message!(http_kind_forbidden, kind))),
        }
    }

    /// The kind that keeps the caller from this. An undo goes by what it takes back, and a step by its job.
    pub(super) async fn barring_kind(&self, task: &Task, owner: &Owner, need: Need) -> Answer<Option<String>> {
        let mut task = task.clone();
        while self.permitted(&task.kind, owner).is_err() {
            let Some(earlier) = task.job_id.or(task.parent_id) else { return Ok(Some(task.kind)) };
            let earlier = self.find(earlier, owner).await?;
            // A step may read a file of the operator's choosing, which the job's caller has no say in.
            if need == Need::Edits && earlier.input_fingerprint != task.input_fingerprint {
                return Ok(Some(task.kind));
            }
            task = earlier;
        }
        Ok(None)
    }
}

/// What a caller wants to do with a task.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// Have it go on as it is, or take it back.
    Action,
    /// Change what it reads.
    Edits,
}

pub(super) fn allows(allow: &[String], owner: &Owner) -> bool {
    allow.iter().any(|entry| match entry.strip_prefix("role:") {
        Some(role) => owner.roles.iter().any(|held| held == role),
        None => entry == "*" || *entry == owner.id,
    })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Id {
    /// The task or job.
    #[param(value_type = i64, example = 1)]
    id: TaskId,
}

/// The task that a path names, and the owner to ask the service as. Its steps, retries and undos have its owner and scope.
pub(super) struct Owned {
    pub task: Task,
    /// The caller, unless a reader reads another's task.
    pub owner: Owner,
}

impl FromRequestParts<Server> for Owned {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, server: &Server) -> Result<Self, Response> {
        let (Extension::<Owner>(caller), Path(Id { id })) = request.extract().await?;
        let task = server.task(id, &caller).await.map_err(IntoResponse::into_response)?;
        if task.created_by == caller.id {
            return Ok(Self { task, owner: caller });
        } else if !request.method.is_safe() {
            return Err(Refusal::forbidden(message!(http_read_only, id)).into_response());
        }
        let mut owner = Owner::new(&task.created_by);
        owner.scope = caller.scope;
        Ok(Self { task, owner })
    }
}

/// Another owner's task allows the caller nothing.
pub(super) fn as_seen_by(caller: &Owner, mut task: Task) -> Task {
    task.actions.retain(|_| task.created_by == caller.id);
    task
}

impl Server {
    pub(super) async fn tasks(&self, caller: &Owner, filter: TaskFilter<'_>) -> Answer<Vec<Task>> {
        if filter.all_owners && !self.is_reader(caller) {
            return Err(Refusal::forbidden(message!(http_list_others)));
        }
        let tasks = self.service.list(caller, TaskFilter { same_scope: true, ..filter }).await?;
        Ok(tasks.into_iter().map(|task| as_seen_by(caller, task)).collect())
    }

    /// With only the actions that this caller would be granted.
    pub(super) async fn task(&self, id: TaskId, caller: &Owner) -> Answer<Task> {
        let mut task = self.find(id, caller).await?;
        let is_free = |action: &Action| matches!(action, Action::Cancel | Action::Pause | Action::Resume);
        if !task.actions.iter().all(is_free) && self.barring_kind(&task, caller, Need::Action).await?.is_some() {
            task.actions.retain(is_free);
        }
        Ok(task)
    }

    /// Whether the caller may change what the task reads.
    pub(super) async fn may_edit(&self, task: &Task, caller: &Owner) -> Answer<bool> {
        Ok(task.created_by == caller.id && self.barring_kind(task, caller, Need::Edits).await?.is_none())
    }

    pub(super) async fn find(&self, id: TaskId, caller: &Owner) -> Answer<Task> {
        let filter = TaskFilter { id: Some(id), limit: 1, all_owners: self.is_reader(caller), ..TaskFilter::default() };
        Ok(self.tasks(caller, filter).await?.pop().ok_or(LedgerError::NotFound(id))?)
    }
}
