//! The operator's commands: `dev`, `worker`, `migrate` and `purge`.

use std::time::Duration;

use serde_json::json;
use waybill_migrations::VERSION;

use super::args::{Listen, Worker};
use super::session::Session;
use super::{Exit, show, stop_signal};
use crate::TaskService;

pub(super) async fn dev(session: &mut Session, _listen: Listen) -> Exit {
    let stop = stop_signal()?;
    let service = start_service(session).await?;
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
        show::json(
            &variables.map(|(name, value)| (name.to_lowercase(), value.into())).collect::<serde_json::Map<_, _>>(),
        )?;
    } else {
        show::text(
            &variables
                .map(|(name, value)| format!("export {name}='{}'", value.replace('\'', r"'\''")))
                .collect::<Vec<_>>(),
        )?;
    }
    settings.temporal_ui.iter().for_each(|ui| show::note(format_args!("Temporal's web UI: {ui}")));
    show::note("A worker is running. Other `waybill` commands find these servers by themselves. Ctrl-C stops it all.");
    service.work(stop).await?;
    Ok(0)
}

pub(super) async fn worker(session: &mut Session, _worker: Worker) -> Exit {
    let stop = stop_signal()?;
    let service = start_service(session).await?;
    let (ledger, registry) = (&service.engine.ledger, &service.engine.registry);
    tracing::info!(
        deployment = ledger.deployment(),
        processors = registry.processors().join(", "),
        "the worker is ready"
    );
    service.work(stop).await?;
    Ok(0)
}

/// A template whose table is missing is reported, and keeps no other kind from running.
async fn start_service(session: &mut Session) -> anyhow::Result<TaskService> {
    let service = session.service_with_temporal().await?;
    let engine = &service.engine;
    for mistake in service.config.check_templates(&engine.registry, &engine.pools.business).await {
        tracing::error!("{mistake}");
    }
    Ok(service)
}

pub(super) async fn migrate(session: &mut Session) -> Exit {
    let pools = session.assemble(false).await?.pools;
    match waybill_ledger::migrate(&pools.ledger).await? {
        found if session.json => show::json(&json!({ "from": found, "to": VERSION }))?,
        0 => show::line(format_args!("Created the ledger in the schema waybill, at version {VERSION}."))?,
        VERSION => show::line(format_args!("The ledger is up to date, at version {VERSION}."))?,
        found => show::line(format_args!("Upgraded the ledger from version {found} to {VERSION}."))?,
    }
    Ok(0)
}

pub(super) async fn purge(session: &mut Session, older_than: Duration, dry_run: bool) -> Exit {
    let engine = session.ledger().await?.engine;
    // Beyond this, PostgreSQL's timestamps would overflow, and no task is that old.
    let tasks = engine.ledger.purge(&engine.store, older_than.min(Duration::from_secs(1 << 35)), dry_run).await?;
    if session.json {
        show::json(&json!({ "tasks": tasks, "dry_run": dry_run }))?;
    } else {
        let verb = if dry_run { "Would delete" } else { "Deleted" };
        show::line(format_args!("{verb} {tasks} task{} of all owners.", if tasks == 1 { "" } else { "s" }))?;
    }
    Ok(0)
}
