//! Which tasks a caller sees: their own, made in the very scope that they now have.
//!
//! A narrower scope must not read a task that reached further. A wider one, or none, may be a token that lost a claim.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, RequestPartsExt};
use serde::Deserialize;
use utoipa::IntoParams;
use waybill_api::{Owner, Task, TaskId};
use waybill_ledger::{Error as LedgerError, TaskFilter};

use super::{Answer, Server};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Id {
    /// The task or job.
    #[param(value_type = i64, example = 1)]
    id: TaskId,
}

/// The task that a path names, and the caller who sees it. Its steps, retries and undos have its owner and scope.
pub(super) struct Owned {
    pub task: Task,
    pub owner: Owner,
}

impl FromRequestParts<Server> for Owned {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, server: &Server) -> Result<Self, Response> {
        let (Extension(owner), Path(Id { id })) = request.extract().await?;
        let task = server.task(id, &owner).await.map_err(IntoResponse::into_response)?;
        Ok(Self { task, owner })
    }
}

impl Server {
    pub(super) async fn tasks(&self, owner: &Owner, filter: TaskFilter<'_>) -> Answer<Vec<Task>> {
        Ok(self.service.list(owner, TaskFilter { same_scope: true, ..filter }).await?)
    }

    pub(super) async fn task(&self, id: TaskId, owner: &Owner) -> Answer<Task> {
        let filter = TaskFilter { id: Some(id), limit: 1, ..TaskFilter::default() };
        Ok(self.tasks(owner, filter).await?.pop().ok_or(LedgerError::NotFound(id))?)
    }
}
