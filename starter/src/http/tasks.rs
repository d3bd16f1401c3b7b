//! Reading tasks.

use axum::extract::{Query, State};
use axum::{Extension, Json};
use chrono::{DateTime, Datelike, Utc};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use waybill_activities::StepTries;
use waybill_api::{Execution, Owner, Stage, Status, Task};
use waybill_ledger::{DetailFilter, Only, Search, TaskFilter};

use super::access::{Id, Owned, as_seen_by};
use super::{Answer, Refusal, Server};
use crate::{DetailPage, DetailQuery, DetailStatus};

const MOST_LISTED: u32 = 200;
/// The length of a file's name.
const MOST_SEARCHED: usize = 255;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    /// Those of every owner in the caller's scope. Only for a reader.
    all: Option<bool>,
    /// Only these kinds, separated by commas.
    kind: Option<String>,
    /// Only jobs, or only tasks.
    is_job: Option<bool>,
    /// Only those that read a file or another input, or only those that take parameters alone.
    has_input: Option<bool>,
    /// Only those that another task took over from before they wrote anything, or only the others.
    replaced: Option<bool>,
    /// One for each import or job: the newest task of its chain, and no step. `status` then speaks of the whole import.
    newest: Option<bool>,
    /// Only those with these statuses, separated by commas.
    #[param(example = "failed,partial_failed")]
    status: Option<String>,
    /// Only those that have this text, in any case, in the name of their file, result or kind. `#5` finds task 5.
    search: Option<String>,
    /// Only those created at this time or later.
    since: Option<DateTime<Utc>>,
    /// Only those created before this time.
    until: Option<DateTime<Utc>>,
    /// Only those older than this id: the last of the page before.
    before: Option<i64>,
    /// How many.
    #[param(minimum = 1, maximum = 200, default = 50)]
    limit: Option<u32>,
}

/// List the caller's tasks and jobs
#[utoipa::path(get, path = "/", tag = "Tasks", params(Listing), responses((status = OK, description = "Newest first", body = [Task])))]
pub(super) async fn list(
    State(server): State<Server>,
    Extension(owner): Extension<Owner>,
    Query(listing): Query<Listing>,
) -> Answer<Json<Vec<Task>>> {
    let Listing { all, kind, is_job, has_input, replaced, newest, status, search, since, until, before, limit } =
        listing;
    let (kind, limit) = (kind.unwrap_or_default(), limit.unwrap_or(50));
    if !(1..=MOST_LISTED).contains(&limit) {
        return Err(Refusal::invalid(message!(http_limit_range, most_listed = MOST_LISTED)));
    } else if [&kind].into_iter().chain(&search).any(|text| text.contains('\0')) {
        return Err(Refusal::invalid(message!(http_search_nul)));
    } else if search.as_ref().is_some_and(|text| text.chars().count() > MOST_SEARCHED) {
        return Err(Refusal::invalid(message!(http_search_too_long, most_searched = MOST_SEARCHED)));
    } else if since.iter().chain(&until).any(|time| !(1..=9999).contains(&time.year())) {
        return Err(Refusal::invalid(message!(http_years)));
    }
    let statuses: Result<Vec<Status>, _> = status.unwrap_or_default().split_terminator(',').map(str::parse).collect();
    let statuses = statuses.map_err(|error| Refusal::invalid(format!("`status`: {error}")))?;
    let kinds: Vec<String> = kind.split_terminator(',').map(str::to_owned).collect();
    let wanted = search.as_deref().unwrap_or_default().to_lowercase();
    let titled = server.usable(&owner).filter(|usable| usable.title().to_lowercase().contains(&wanted));
    let titled: Vec<String> = titled.map(|usable| usable.name().to_owned()).collect();
    let filter = TaskFilter {
        all_owners: all.unwrap_or(false),
        kinds: &kinds,
        statuses: &statuses,
        is_replaced: replaced,
        newest_only: newest.unwrap_or(false),
        search: search.as_deref().map(|text| Search { text, kinds: &titled }),
        is_job,
        has_input,
        since,
        until,
        before,
        limit,
        ..TaskFilter::default()
    };
    Ok(Json(server.tasks(&owner, filter).await?))
}

/// Get a task or a job
#[utoipa::path(get, path = "/{id}", tag = "Tasks", params(Id), responses((status = OK, description = "As it stands", body = Task)))]
pub(super) async fn get(Owned { task, .. }: Owned) -> Json<Task> {
    Json(task)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// Only those of this stage.
    stage: Option<Stage>,
    /// Only those with this status.
    status: Option<DetailStatus>,
    /// Only those of the stored rows that a sync's file lacks, or of the items that were left out.
    #[param(inline)]
    only: Option<Sort>,
    /// The page's number.
    #[param(minimum = 1, default = 1)]
    page: Option<u64>,
    /// Details a page.
    #[param(minimum = 1, maximum = 1000, default = 100)]
    page_size: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Sort {
    Missing,
    Filtered,
}

/// Read a page of a task's receipts
///
/// They come by item number, an item's precheck before its processing.
#[utoipa::path(get, path = "/{id}/details", tag = "Tasks", params(Id, Paging), responses((status = OK, description = "The page", body = DetailPage)))]
pub(super) async fn details(
    State(server): State<Server>,
    Owned { task, owner }: Owned,
    Query(Paging { stage, status, only, page, page_size }): Query<Paging>,
) -> Answer<Json<DetailPage>> {
    let mut query = DetailQuery::default().page(page.unwrap_or(1), page_size.unwrap_or(100));
    let only = only.map(|sort| match sort {
        Sort::Missing => Only::Missing,
        Sort::Filtered => Only::Filtered,
    });
    query.filter = DetailFilter { stage, status, only };
    Ok(Json(server.service.details(task.id, &owner, query).await?))
}

/// List the steps that a job has started
#[utoipa::path(get, path = "/{id}/steps", tag = "Tasks", params(Id), responses((status = OK, description = "Oldest first", body = [Task])))]
pub(super) async fn steps(
    State(server): State<Server>,
    Extension(caller): Extension<Owner>,
    Owned { task, owner }: Owned,
) -> Answer<Json<Vec<Task>>> {
    let steps = server.service.steps(task.id, &owner).await?;
    Ok(Json(steps.into_iter().map(|step| as_seen_by(&caller, step)).collect()))
}

/// List every step of a job once, with its tries
#[utoipa::path(get, path = "/{id}/flow", tag = "Tasks", params(Id), responses((status = OK, description = "In the order of the job's definition", body = [StepTries])))]
pub(super) async fn flow(
    State(server): State<Server>,
    Extension(caller): Extension<Owner>,
    Owned { task, owner }: Owned,
) -> Answer<Json<Vec<StepTries>>> {
    let mut steps = server.service.requests().flow(task.id, &owner).await?;
    for step in &mut steps {
        step.tries = step.tries.drain(..).map(|task| as_seen_by(&caller, task)).collect();
    }
    Ok(Json(steps))
}

/// List a task's executions
#[utoipa::path(get, path = "/{id}/executions", tag = "Tasks", params(Id), responses((status = OK, description = "Oldest first", body = [Execution])))]
pub(super) async fn executions(
    State(server): State<Server>,
    Owned { task, owner }: Owned,
) -> Answer<Json<Vec<Execution>>> {
    Ok(Json(server.service.executions(task.id, &owner).await?))
}
