//! What a client needs before it starts a task: who it is, and what it may use.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::{Extension, Json};
use futures::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;
use waybill_activities::{Job, KindConfig};
use waybill_api::{InputMode, Kind, Options, Owner, Param};
use waybill_sheets::ReadOptions;

use super::Server;
use super::access::Usable;
use crate::built_in;

/// A kind or a job that the caller may use.
#[derive(Serialize, ToSchema)]
#[schema(as = Kind)]
pub(super) struct Listed {
    /// What a creation gives as `kind`.
    name: String,
    /// The name shown to people.
    title: String,
    /// Free-form labels from its processor.
    labels: BTreeMap<String, String>,
    /// Whether it is a job.
    is_job: bool,
    /// What it reads. Only business code can create a task from a `reference`.
    input: InputMode,
    /// The file name endings accepted. Empty accepts any.
    extensions: Vec<String>,
    /// The largest file accepted, if it takes one.
    max_bytes: Option<u64>,
    /// The parameters that a caller may give.
    params: Vec<Param>,
    /// The options that the kind sets. A caller can tighten them, and not loosen them.
    options: Options,
    /// Whether its tasks have items, and so a preview, details and a pause.
    has_items: bool,
    /// Whether it, or one of its steps, removes stored rows by a file.
    removes_rows: bool,
    /// Whether a task can be created as `undoable`. Its table needs a key for that.
    can_undo: bool,
    /// Whether a failed or cancelled task can be restarted.
    restartable: bool,
}

impl Listed {
    fn kind(config: &KindConfig, kind: &Kind, has_items: bool) -> Self {
        let reading = ReadOptions::names().into_iter().filter(|_| config.processor == built_in::IMPORT);
        let reading = reading.map(Param::reading);
        Self {
            name: config.name.clone(),
            title: config.title.clone(),
            labels: kind.labels.clone(),
            is_job: false,
            input: kind.input,
            extensions: kind.extensions.clone(),
            max_bytes: (kind.input == InputMode::File).then_some(kind.max_bytes),
            params: config.params.iter().cloned().chain(reading).collect(),
            options: config.options.clone(),
            has_items,
            removes_rows: built_in::removes_rows(config),
            can_undo: waybill_api::engine::traits(kind).undone_by.is_some(),
            restartable: config.restartable,
        }
    }

    /// A job that needs a path from its caller cannot be started here.
    fn job(job: &Job, upload_limit: Option<u64>) -> Option<Self> {
        let paths = job.path_params();
        let (paths, params): (Vec<_>, _) = job.params.iter().cloned().partition(|param| paths.contains(&param.name));
        let kind = Kind::new(&job.name).title(&job.title);
        let kind = upload_limit.into_iter().fold(kind, |kind, max_bytes| kind.file(&[]).max_bytes(max_bytes));
        let listed = Self { is_job: true, params, ..Self::kind(&KindConfig::from(&kind), &kind, false) };
        paths.iter().all(|path| !path.required).then_some(listed)
    }
}

/// List the kinds and jobs that the caller may use
#[utoipa::path(get, path = "/kinds", tag = "Kinds", responses((status = OK, description = "The kinds, then the jobs", body = [Listed])))]
pub(super) async fn kinds(State(server): State<Server>, Extension(owner): Extension<Owner>) -> Json<Vec<Listed>> {
    let registry = server.service.registry();
    let has_items = |kind: &Kind| registry.implementation(&kind.name).is_ok_and(|code| code.as_processor().is_some());
    let listed = server.usable(&owner).filter_map(|usable| match usable {
        Usable::Kind(config, kind) => Some(Listed::kind(config, kind, has_items(kind))),
        Usable::Job(job) => {
            let removes_rows = job.step_kinds().any(|kind| registry.kind(kind).is_ok_and(built_in::removes_rows));
            Some(Listed { removes_rows, ..Listed::job(job, server.upload_limit(job))? })
        }
    });
    let checked = stream::iter(listed.collect::<Vec<_>>()).map(|mut listed| async {
        if let Some(config) = registry.kind(&listed.name).ok().filter(|_| listed.can_undo) {
            listed.can_undo = server.service.can_undo(config).await;
        }
        listed
    });
    Json(checked.buffered(4).collect().await)
}

/// The caller, as the server knows them.
#[derive(Serialize, ToSchema)]
pub(super) struct Caller {
    /// The owner of the tasks that they create.
    id: String,
    /// For the header `Waybill-Caller`, with which a request is refused if it turns out to come from another user or scope.
    tag: String,
    /// Their roles.
    roles: Vec<String>,
    /// The trusted values that confine their tasks.
    scope: BTreeMap<String, String>,
    /// Whether they may read the tasks of other owners in that scope.
    is_reader: bool,
    /// A task's page in Temporal's web UI is this, followed by its `workflow_id`. A caller with a scope gets none.
    workflows_url: Option<String>,
}

/// Say who the caller is
#[utoipa::path(get, path = "/me", tag = "Kinds", responses((status = OK, description = "The caller", body = Caller)))]
pub(super) async fn me(State(server): State<Server>, Extension(owner): Extension<Owner>) -> Json<Caller> {
    let is_reader = server.is_reader(&owner);
    let workflows_url = server.service.workflows_url().filter(|_| owner.scope.is_empty());
    Json(Caller {
        tag: super::auth::tag(&owner),
        id: owner.id,
        roles: owner.roles,
        scope: owner.scope,
        is_reader,
        workflows_url,
    })
}
