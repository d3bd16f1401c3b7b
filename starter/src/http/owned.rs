//! Which tasks a caller sees: their own, or a reader everyone's, made in the very scope that they now have.
//!
//! A narrower scope must not read a task that reached further. A wider one, or none, may be a token that lost a claim.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, RequestPartsExt};
use serde::Deserialize;
use utoipa::IntoParams;
use waybill_api::{Action, Owner, Task, TaskId};
use waybill_ledger::{Error as LedgerError, TaskFilter};
use waybill_messages::message;

use super::access::Need;
use super::{Answer, Refusal, Server};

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
