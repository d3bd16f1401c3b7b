//! The operator's commands: `dev`, `serve`, `worker`, `migrate` and `purge`.

use std::time::Duration;

use serde_json::json;
use waybill_activities::search_attribute_names;
use waybill_ledger::{Purge, Purged};
use waybill_migrations::VERSION;

use super::args::{Listen, Worker};
use super::session::Session;
use super::site::{DEFAULT_ADDRESS, Site};
use super::{Exit, demo, show, stop_signal};
use crate::http::{Tokens, new_token, worker_router};

pub(super) async fn dev(session: &mut Session, Listen { listen }: Listen) -> Exit {
    let stop = stop_signal()?;
    let site = if let Some(address) = listen { Site::at(address).await? } else { Site::anywhere().await? };
    let mut assembly = session.assemble(true).await?;
    demo::register(&mut assembly, &session.owner).await?;
    let service = session.open(assembly).await?;
    session.require_temporal(&service).await?;
    service.log_template_faults().await;
    let token = new_token();
    let router = site.api(&service, Tokens::from_env(&service, Some((token.clone(), session.owner.clone())))?);
    // In the fragment, which a browser sends to no server.
    let link = format!("{}/#token={token}", site.url);
    let settings = &session.settings;
    let variables = [
        ("DATABASE_URL", settings.database_url.clone()),
        ("TEMPORAL_ADDRESS", settings.temporal_address().map(str::to_owned)),
        ("WAYBILL_DEPLOYMENT", Some(service.engine.ledger.deployment().to_owned())),
        ("WAYBILL_STORE", Some(settings.store_url()?)),
        ("WAYBILL_TEMPORAL_UI", settings.temporal_ui.clone()),
    ];
    let variables = variables.into_iter().filter_map(|(name, value)| Some((name, value?)));
    if session.json {
        let facts = variables.chain([("url", site.url.clone()), ("token", token), ("workbench", link.clone())]);
        show::json(&facts.map(|(name, value)| (name.to_lowercase(), value.into())).collect::<serde_json::Map<_, _>>())?;
    } else {
        show::text(
            &variables.map(|(name, value)| format!("export {name}={}", show::shell_quoted(&value))).collect::<Vec<_>>(),
        )?;
    }
    show::note(format_args!("The workbench, signed in as {}: {link}", session.owner.id));
    settings.temporal_ui.iter().for_each(|ui| show::note(format_args!("Temporal's web UI: {ui}")));
    show::note("A worker is running. Other `waybill` commands find these servers by themselves. Ctrl-C stops it all.");
    site.run(router, Some(&service), stop).await
}

pub(super) async fn serve(session: &mut Session, Listen { listen }: Listen) -> Exit {
    let mut signal = std::pin::pin!(stop_signal()?);
    let site = Site::at(listen.unwrap_or(DEFAULT_ADDRESS)).await?;
    let service = tokio::select! {
        service = session.lasting_service(false) => service?,
        () = &mut signal => return Ok(0),
    };
    service.log_template_faults().await;
    let router = site.api(&service, Tokens::from_env(&service, None)?);
    site.announce(session)?;
    site.run(router, session.is_embedded.then_some(&service), signal).await
}

pub(super) async fn worker(session: &mut Session, worker: Worker) -> Exit {
    let mut stop = std::pin::pin!(stop_signal()?);
    let site = if let Some(address) = worker.listen { Some(Site::at(address).await?) } else { None };
    let service = tokio::select! {
        service = session.lasting_service(true) => service?,
        () = &mut stop => return Ok(0),
    };
    service.log_template_faults().await;
    tracing::info!(
        deployment = service.engine.ledger.deployment(),
        processors = service.registry().processors().join(", "),
        "the worker is ready"
    );
    if let Some(site) = site {
        site.announce(session)?;
        return site.run(worker_router(service.clone()), Some(&service), stop).await;
    }
    service.work(stop).await?;
    Ok(0)
}

pub(super) async fn migrate(session: &mut Session) -> Exit {
    let assembly = session.assemble(false).await?;
    let found = waybill_ledger::migrate(&assembly.pools.ledger).await?;
    assembly.announce_kinds(&session.settings).await?;
    match found {
        found if session.json => show::json(&json!({ "from": found, "to": VERSION }))?,
        0 => show::line(format_args!("Created the ledger in the schema waybill, at version {VERSION}."))?,
        VERSION => show::line(format_args!("The ledger is up to date, at version {VERSION}."))?,
        found => show::line(format_args!("Upgraded the ledger from version {found} to {VERSION}."))?,
    }
    // The local Temporal starts with them.
    if !session.is_embedded
        && let Err(error) = session.settings.temporal()?.register_search_attributes().await
    {
        let (names, cause) = (search_attribute_names().join(", "), show::root_cause(&error));
        show::note(format_args!(
            "note: Temporal's list cannot filter by the keywords {names} until they are registered: {cause}"
        ));
    }
    Ok(0)
}

/// `owner` is the one that `--owner` names, and never the OS user.
pub(super) async fn purge(session: &mut Session, owner: Option<&str>, older_than: Duration, dry_run: bool) -> Exit {
    let service = session.ledger().await?;
    // Beyond this, PostgreSQL's timestamps would overflow, and no task is that old.
    let (age, scope) = (older_than.min(Duration::from_secs(1 << 35)), &session.owner.scope);
    let Purged { tasks, passed_over } =
        service.engine.ledger.purge(&service.engine.store, Purge { age, owner, scope, dry_run }).await?;
    if session.json {
        show::json(&json!({ "tasks": tasks, "passed_over": passed_over, "dry_run": dry_run }))?;
        return Ok(0);
    }
    let counted = |count| format!("{count} task{}", if count == 1 { "" } else { "s" });
    let (delete, pass) = if dry_run { ("Would delete", "Would pass") } else { ("Deleted", "Passed") };
    let within = if scope.is_empty() { String::new() } else { format!(" with {}", show::scope_values(scope)) };
    show::line(format_args!("{delete} {} of {}{within}.", counted(tasks), owner.unwrap_or("all owners")))?;
    if passed_over > 0 {
        show::line(format_args!("{pass} over {} that a foreign key of another table needs.", counted(passed_over)))?;
    }
    Ok(0)
}
