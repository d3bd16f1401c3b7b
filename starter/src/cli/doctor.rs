//! `waybill doctor`: one line for each thing that tasks depend on.

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use waybill_ledger::{Pools, ServerInfo};

use super::session::Session;
use super::{Exit, show};
use crate::TaskService;
use crate::config::Review;

const FAIRNESS: &str = "owners take turns only if Temporal has matching.enableFairness=true; \
                        it is off by default, and Temporal does not report it";

#[derive(Serialize)]
struct Finding {
    check: &'static str,

    level: Level,
    message: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    /// It matters, and cannot be checked from here.
    Note,
    Warning,
    Failed,
}

impl Level {
    fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Failed => "FAILED",
        }
    }
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, check: &'static str, found: Result<String>) -> bool {
        let ok = found.is_ok();
        let level = if ok { Level::Ok } else { Level::Failed };
        self.0.push(Finding { check, level, message: found.unwrap_or_else(|error| show::causes(&*error)) });
        ok
    }

    /// Adds a line that is no failure.
    fn remark(&mut self, check: &'static str, level: Level, message: String) {
        self.0.push(Finding { check, level, message });
    }

    /// Notes a failure, on which the remaining checks depend.
    fn need<T>(&mut self, check: &'static str, found: Result<T>) -> Option<T> {
        found.map_err(|error| self.add(check, Err(error))).ok()
    }
}

pub(super) async fn run(session: &mut Session) -> Exit {
    let mut findings = Findings::default();
    examine(session, &mut findings).await;
    if session.json {
        show::json(&findings.0)?;
    } else {
        let row = |found: &Finding| vec![found.level.label().into(), found.check.into(), found.message.clone()];
        show::text(&show::table(findings.0.iter().map(row)))?;
    }
    Ok(findings.0.iter().any(|found| matches!(found.level, Level::Failed)).into())
}

async fn examine(session: &mut Session, findings: &mut Findings) -> Option<()> {
    findings.need("configuration", session.registry().map_err(Into::into))?;
    let file = session.settings.config.as_ref();
    findings
        .add("configuration", Ok(file.map_or_else(|| "there is no file".into(), |file| file.display().to_string())));

    let assembly = findings.need("database", session.assemble(true).await)?;
    findings.add("database", database(&assembly.pools).await);
    let Review { mistakes, warnings } =
        assembly.config.check_templates(&assembly.registry, &assembly.pools.business).await;
    if mistakes.is_empty() {
        findings.add("templates", Ok("each fits the database".into()));
    }
    mistakes.into_iter().for_each(|mistake| _ = findings.add("templates", Err(mistake.into())));
    warnings.into_iter().for_each(|warning| findings.remark("templates", Level::Warning, warning));

    let service = findings.need("schema", session.open(assembly).await)?;
    findings.add("schema", Ok(format!("version {}", waybill_migrations::VERSION)));
    let store = async { anyhow::Ok((service.engine.store.probe().await?, session.settings.store_url()?).1) };
    findings.add("store", store.await);
    let address = session.settings.temporal_address().unwrap_or_default().to_owned();
    findings.add("temporal", session.require_temporal(&service).await.map(|()| address));
    if !session.is_embedded {
        findings.remark("fairness", Level::Note, FAIRNESS.into());
    }
    findings.add("workers", workers(session, &service).await);
    Some(())
}

async fn database(pools: &Pools) -> Result<String> {
    let ServerInfo { version, version_number, database, fsync } = pools.server_info().await?;
    ensure!(version_number >= 150_000, "PostgreSQL {version} is too old; Waybill needs 15 or later");
    ensure!(fsync, "PostgreSQL runs with fsync off, so a crash can lose rows and their receipts");
    Ok(format!("{database} on PostgreSQL {version}"))
}

async fn workers(session: &Session, service: &TaskService) -> Result<String> {
    if session.is_embedded {
        return Ok("each command runs its own".into());
    }
    let (idle, deployment) = (service.kinds_without_worker().await?, service.engine.ledger.deployment());
    match idle.is_empty() {
        true => Ok(format!("every kind has one, in the deployment {deployment}")),
        false => {
            Err(anyhow!("no worker of the deployment {deployment} runs {}; start `waybill worker`", idle.join(", ")))
        }
    }
}
