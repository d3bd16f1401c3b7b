//! What a processor can do with no task, no ledger and no Temporal: the precheck alone, and a blank workbook.

use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use async_recursion::async_recursion as boxed;
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::PgPool;
use waybill_api::engine::{self, AnyProcessor, CountedIn, Facts, RawItem, Reaction, Sink, Tally, judge_error_limit};
use waybill_api::{Change, Detail, FailureGroup, Notice, Outcome, Owner, Status};
use waybill_imports::EarlierTasks;
use waybill_ledger::{EarlierLoad, Load, clip};
use waybill_messages::Diagnostic;

use super::download::Download;
use crate::error::{ErrorKind, Result, ServiceError};
use crate::failure::{classify, forbidden, log_cause, notice, refused};
use crate::registry::Registry;
use crate::request::{Draft, Submission};

const FAILURES_SHOWN: usize = 100;

/// What an import of a file would come to. The fields that a task also has are named as there.
#[derive(Debug, Default, Serialize)]
pub struct Checked {
    pub kind: String,
    pub source_name: String,
    pub status: Status,
    pub total: Option<i64>,
    pub succeeded: i64,
    pub failed: i64,
    pub inserted: i64,
    pub updated: i64,
    pub unchanged: i64,
    pub filtered: i64,
    pub deleted: i64,
    /// The keys of the first stored rows that a sync would remove.
    pub missing_keys: Vec<String>,
    /// The rows that lookups would create in other tables.
    pub created: i64,
    pub warnings: Vec<String>,
    pub notices: Vec<Notice>,
    pub failure_groups: Vec<FailureGroup>,
    pub error: Option<Notice>,
    pub error_message: Option<String>,
    pub error_data: Option<Value>,
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<waybill_api::ChildPreview>,
    /// The first of the failed items.
    pub failures: Vec<Detail>,
}

pub struct DryRun {
    processor: Arc<dyn AnyProcessor>,
    facts: Facts,
    db: PgPool,
}

impl DryRun {
    pub fn new(registry: &Registry, db: &PgPool, draft: &Draft) -> Result<Self> {
        let no_items = || ServiceError::invalid(message!(handler_has_no_items, kind = draft.task.kind));
        let processor = registry.implementation(&draft.task.processor)?.as_processor().ok_or_else(no_items)?.clone();
        Ok(Self { processor, facts: draft.facts(), db: db.clone() })
    }

    fn source(&self, file: &Path) -> waybill_api::Source {
        let (mut facts, db) = (self.facts.clone(), self.db.clone());
        let checked = CheckedFile { path: file.to_owned(), facts: facts.clone(), db: db.clone() };
        facts.extensions.insert::<Arc<dyn EarlierTasks>>(Arc::new(checked));
        engine::source(facts, db, file.to_owned())
    }

    /// A blank workbook. It holds nobody's data, so it needs no scope and no parameters.
    #[boxed]
    pub async fn blank(registry: &Registry, db: &PgPool, submission: &Submission, owner: &Owner) -> Result<Download> {
        let config = registry.kind(&submission.kind)?;
        let code = registry.implementation(&config.processor)?;
        code.authorize(owner).await.map_err(forbidden)?;
        let processor = code.as_processor().ok_or_else(|| ServiceError::invalid(message!(no_blank_workbook)))?;
        let template = submission.template.as_ref().unwrap_or(&config.template).clone();
        let mut facts = Facts { kind: config.name.clone(), template, ..Facts::default() };
        facts.options.language = submission.options.language.or(config.options.language);
        let file = tempfile::NamedTempFile::new()?;
        processor.blank(&engine::source(facts, db.clone(), ()), file.path()).await.map_err(refused)?;
        Download::of(file.path(), format!("{}.xlsx", config.name)).await
    }

    /// Prechecks the file. With `report` (whether it is to be CSV), the failed items are also written to a result file.
    #[boxed]
    pub async fn check(mut self, file: &Path, report: Option<bool>) -> Result<(Checked, Option<Download>)> {
        self.facts.repertoire = engine::Repertoire::of(&mut *self.db.acquire().await?).await?;
        let source = self.source(file);
        let mut checked = Checked::new(&self.facts);
        // On disk, since every row of a large file may fail.
        let mut failures = BufWriter::new(tempfile::tempfile()?);
        let (sink, mut parcels) = Sink::new();
        let mut causes = Tally::default();
        let tally = async {
            let (mut plan, mut written) = (None, Ok(()));
            while let Some(parcel) = parcels.recv().await {
                plan = parcel.plan;
                parcel.items.iter().for_each(|item| causes.add(item));
                for detail in parcel.items.into_iter().filter_map(|item| checked.count(item)) {
                    if report.is_some() && written.is_ok() {
                        written = writeln!(failures, "{detail}");
                    }
                }
            }
            written.map(|()| plan)
        };
        let (findings, plan) = futures::join!(self.processor.precheck(&source, sink), tally);
        self.facts.plan = plan?.map(|plan| plan.to_string());
        match findings.map_err(classify) {
            Ok(findings) => {
                checked.notices = findings.warnings.iter().map(|warning| warning.notice(source.language())).collect();
                checked.warnings = checked.notices.iter().map(|notice| notice.line(source.language())).collect();
                (checked.created, checked.missing_keys) = (findings.created, std::mem::take(&mut causes.missing.1));
                checked.children = findings.children;
                (checked.changes, checked.failure_groups) = (findings.changes, causes.into_groups());
            }
            Err(failure) if failure.reaction == Reaction::Outage => {
                log_cause(&failure, None);
                return Err(ServiceError::new(ErrorKind::Unavailable, message!(database_down)));
            }
            Err(failure) => {
                log_cause(&failure, None);
                let mut checked = Checked::new(&self.facts);
                checked.fail(&notice(&failure), &self.facts);
                return Ok((Checked { error_data: failure.data, ..checked }, None));
            }
        }
        checked.conclude(&self.facts);
        let Some(csv) = report.filter(|_| checked.failed > 0) else { return Ok((checked, None)) };

        let mut failures = failures.into_inner().map_err(std::io::Error::from)?;
        failures.rewind()?;
        let verdicts = stream::iter(BufReader::new(failures).lines()).map(|line| Ok(serde_json::from_str(&line?)?));
        let output = tempfile::NamedTempFile::new()?;
        let mut report =
            engine::report(verdicts.boxed(), checked.failed.unsigned_abs(), false, csv, output.path().into());
        self.processor.report(&self.source(file), &mut report).await.map_err(refused)?;
        let Some(name) = engine::report_file(&report) else { return Ok((checked, None)) };
        Ok((checked, Some(Download::of(output.path(), name.to_owned()).await?)))
    }
}

/// A file of this machine, which no task has.
struct CheckedFile {
    path: std::path::PathBuf,
    facts: Facts,
    db: PgPool,
}

impl EarlierTasks for CheckedFile {
    fn loads<'a>(&'a self, load: &'a Load) -> BoxFuture<'a, waybill_api::Result<Vec<EarlierLoad>>> {
        Box::pin(async move {
            let sha256 = waybill_ledger::LocalFile::InPlace(self.path.clone()).sha256().await?;
            Ok(waybill_ledger::earlier_loads(&mut *self.db.acquire().await?, &self.facts, &sha256, load).await?)
        })
    }
}

impl Checked {
    fn new(facts: &Facts) -> Self {
        let (kind, source_name) = (facts.kind.clone(), facts.name.clone());
        Self { kind, source_name, status: Status::Failed, ..Self::default() }
    }

    /// Returns the detail of an item that failed, as JSON.
    fn count(&mut self, item: RawItem) -> Option<Value> {
        let Some(message) = &item.notes().message else {
            self.succeeded += 1;
            match item.expected {
                Outcome::Inserted => self.inserted += 1,
                Outcome::Updated => self.updated += 1,
                Outcome::Deleted => self.deleted += 1,
                Outcome::Filtered => self.filtered += 1,
                _ => self.unchanged += 1,
            }
            return None;
        };
        self.failed += 1;
        let detail = json!({
            "task_id": 0,
            "stage": "validating",
            "item_no": item.no,
            "item_name": item.notes().name.as_deref().unwrap_or(&item.key),
            "status": "failed",
            "source_location": item.notes().location.clone().unwrap_or_else(|| format!("row {}", item.no)),
            "idempotency_key": item.key,
            "message": clip(message, 2048),
            "display_data": item.notes().display.as_ref().map(|text| clip(text, 2048)),
            "problems": item.notes().problems,
        });
        if self.failures.len() < FAILURES_SHOWN {
            self.failures.extend(serde_json::from_value(detail.clone()).ok());
        }
        Some(detail)
    }

    fn fail(&mut self, error: &Diagnostic, facts: &Facts) {
        let language = facts.options.language.unwrap_or_default();
        let error = error.notice(language);
        (self.error_message, self.error) = (Some(error.line(language)), Some(error));
    }

    fn conclude(&mut self, facts: &Facts) {
        let total = self.succeeded + self.failed;
        self.total = Some(total);
        if let Some(error) = judge_error_limit(&facts.options, CountedIn::DryRun, self.failed, total) {
            self.fail(&error, facts);
        } else if self.failed == 0 {
            self.status = Status::Succeeded;
        } else if self.succeeded > 0 {
            self.status = Status::PartialFailed;
        }
    }
}
