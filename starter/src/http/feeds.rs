//! Feeds, for those whom their `allow` names. With the header `Waybill-Feed`, such a caller acts as the feed's owner.

use axum::extract::{Path, Request, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use waybill_activities::{Feed, FeedStatus};
use waybill_api::Owner;
use waybill_ledger::clip;

use super::access::allows;
use super::form::json_object;
use super::{Answer, Refusal, Server};

const ACTED_FOR: &str = "waybill-feed";

impl Server {
    fn feeds_of<'a>(&'a self, caller: &'a Owner) -> impl Iterator<Item = &'a Feed> {
        self.service.registry().feeds().filter(|feed| allows(&feed.allow, caller) && feed.owner.scope == caller.scope)
    }

    /// A feed that is not there and one that is not allowed get the same answer.
    fn feed_of<'a>(&'a self, caller: &'a Owner, name: &str) -> Answer<&'a Feed> {
        let refusal = || Refusal::forbidden(message!(http_feed_unknown, name = quoted(&clip(name, 64))));
        self.feeds_of(caller).find(|feed| feed.name.eq_ignore_ascii_case(name)).ok_or_else(refusal)
    }

    /// The feed whose owner this is.
    pub(super) fn owned_feed(&self, owner: &Owner) -> Option<&Feed> {
        self.service.registry().feeds().find(|feed| feed.owner.id == owner.id)
    }

    /// The caller, or the owner of the feed for which they act.
    pub(super) fn acting_owner(&self, caller: Owner, headers: &HeaderMap) -> Answer<Owner> {
        let Some(name) = headers.get(ACTED_FOR) else { return Ok(caller) };
        Ok(self.feed_of(&caller, &String::from_utf8_lossy(name.as_bytes()))?.owner.clone())
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Name {
    /// The feed.
    name: String,
}

/// A file to pass over.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Skip {
    /// Its name.
    file: String,
}

/// List the feeds that the caller may see
#[utoipa::path(get, path = "/feeds", tag = "Feeds", responses((status = OK, description = "The feeds", body = [FeedStatus])))]
pub(super) async fn feeds(
    State(server): State<Server>,
    Extension(caller): Extension<Owner>,
) -> Answer<Json<Vec<FeedStatus>>> {
    let (feeds, mut statuses) = (server.feeds_of(&caller).collect::<Vec<_>>(), Vec::new());
    for feed in feeds {
        statuses.push(server.service.engine.feed_status(feed).await?);
    }
    Ok(Json(statuses))
}

/// Have a worker look at a feed now
#[utoipa::path(
    post, path = "/feeds/{name}/look", tag = "Feeds", params(Name),
    responses((status = OK, description = "The feed, before that look", body = FeedStatus)),
)]
pub(super) async fn look(
    State(server): State<Server>,
    Extension(caller): Extension<Owner>,
    Path(Name { name }): Path<Name>,
) -> Answer<Json<FeedStatus>> {
    let (engine, feed) = (&server.service.engine, server.feed_of(&caller, &name)?);
    engine.prompt_look(feed).await;
    Ok(Json(engine.feed_status(feed).await?))
}

/// Pass over a feed's file that has failed, is held or waits
#[utoipa::path(
    post, path = "/feeds/{name}/skip", tag = "Feeds", params(Name), request_body = Skip,
    responses((status = OK, description = "The feed as it now stands", body = FeedStatus)),
)]
pub(super) async fn skip(
    State(server): State<Server>,
    Extension(caller): Extension<Owner>,
    Path(Name { name }): Path<Name>,
    request: Request,
) -> Answer<Json<FeedStatus>> {
    let (engine, feed) = (&server.service.engine, server.feed_of(&caller, &name)?);
    let Skip { file } = json_object(request, "`file`".into()).await?;
    engine.skip_file(feed, &clip(&file, 1024)).await?;
    tracing::info!(feed = feed.name, file, caller = caller.id, "a feed's file was skipped");
    engine.prompt_look(feed).await;
    Ok(Json(engine.feed_status(feed).await?))
}
