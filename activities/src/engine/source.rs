//! Hands a stored task's input and verdicts to business code.

use std::future::ready;
use std::path::Path;
use std::sync::Arc;

use async_recursion::async_recursion as boxed;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::Value;
use sqlx::PgPool;
use waybill_api::engine::{self, Facts, Input, Spooled};
use waybill_api::{Detail, InputMode, Link, Source};
use waybill_imports::calls::TaskProgress;
use waybill_imports::{Claimant, EarlierTasks, SpooledItems, WrittenFile};
use waybill_ledger::{
    EarlierLoad, Error as LedgerError, Ledger, Load, LocalFile, MarkedItem, NOT_IN_THE_FILE, Record, Store, UndoRecord,
};
use waybill_messages::{Diagnostic, Message};
use waybill_sheets::rows::{Digest, DigestMap, FirstRows};
use waybill_sheets::{Edits, Numbers};

use super::file_cache::CachedFile;
use super::handle::Engine;
use crate::failure::{WorkError, WorkResult};

struct StoredFile {
    store: Store,
    local: CachedFile,
    ledger: Ledger,
    db: PgPool,
    task: Record,
    own_params: Vec<String>,
}

impl Input for StoredFile {
    fn file(&self) -> BoxFuture<'_, waybill_api::Result<&Path>> {
        let fetch = || async {
            let file = self
                .store
                .fetch(self.task.source_key.as_deref().unwrap_or_default())
                .await?
                .ok_or_else(|| WorkError::fault(crate::failure::file_missing()))?;
            if matches!(file, LocalFile::Copy(_)) && Some(file.sha256().await?) != self.task.input_fingerprint {
                return Err(WorkError::fault(crate::failure::file_changed()));
            }
            Ok(file)
        };
        async move { Ok(self.local.get_or_try_init(fetch).await?.path()) }.boxed()
    }
}

impl EarlierTasks for StoredFile {
    fn edits(&self) -> BoxFuture<'_, waybill_api::Result<Option<Edits>>> {
        if self.task.link != Some(Link::Retry) {
            return async { Ok(None) }.boxed();
        }
        async { Ok(self.ledger.edits(self.task.id).await.map_err(WorkError::from)?) }.boxed()
    }

    fn loads<'a>(&'a self, load: &'a Load) -> BoxFuture<'a, waybill_api::Result<Vec<EarlierLoad>>> {
        let find = async move {
            if self.decided_base().await?.is_some() {
                return Ok(Vec::new());
            }
            let (facts, sha256) = (self.facts(), self.task.input_fingerprint.as_deref().unwrap_or_default());
            WorkResult::Ok(self.ledger.earlier_loads(&facts, sha256, load).await?)
        };
        async { Ok(find.await?) }.boxed()
    }

    fn written_files(&self) -> BoxFuture<'_, waybill_api::Result<Vec<WrittenFile>>> {
        async { Ok(self.written().await?) }.boxed()
    }

    fn written_keys(&self) -> BoxFuture<'_, waybill_api::Result<FirstRows>> {
        async { Ok(self.keys_of_written().await?) }.boxed()
    }

    fn accepted_mapping<'a>(&'a self, header_set: &'a str) -> BoxFuture<'a, waybill_api::Result<Option<Value>>> {
        let find = self.ledger.accepted_mapping(&self.task, header_set);
        async { Ok(find.await.map_err(WorkError::from)?.map(|(_, headers)| headers)) }.boxed()
    }

    fn items(&self, first_no: i64) -> BoxFuture<'_, waybill_api::Result<Option<SpooledItems>>> {
        async move { Ok(self.spooled_by_base(first_no).await?) }.boxed()
    }
}

/// The work itself meets and reports an outage.
impl TaskProgress for StoredFile {
    fn show_rows(&self, rows: i64) -> BoxFuture<'_, ()> {
        self.ledger.set_progress(self.task.execution_id(), rows, None).map(drop).boxed()
    }

    fn show_waiting(&self, reason: Message) -> BoxFuture<'_, ()> {
        async move { drop(self.ledger.set_waiting(self.task.execution_id(), &reason).await) }.boxed()
    }
}

impl StoredFile {
    fn facts(&self) -> Facts {
        facts(&self.ledger, &self.task, self.own_params.clone())
    }

    fn into_source(self) -> Source {
        let (mut facts, db, file) = (self.facts(), self.db.clone(), Arc::new(self));
        facts.extensions.insert::<Arc<dyn EarlierTasks>>(file.clone());
        facts.extensions.insert::<Arc<dyn TaskProgress>>(file.clone());
        engine::source(facts, db, file)
    }

    async fn keys_of_written(&self) -> WorkResult<FirstRows> {
        let mut keys = FirstRows::default();
        for task in self.ledger.predecessors(&self.task).await?.iter().filter(|task| task.succeeded > 0) {
            let by = if task.file_id() == self.task.file_id() { Claimant::OwnFile } else { Claimant::EarlierFile };
            let claim = |item: &MarkedItem| {
                if let Some((key, location)) = &item.names
                    && !item.is_filtered()
                    && location.as_deref() != Some(NOT_IN_THE_FILE)
                {
                    keys.claim(Digest::of(key, 0), by.number(item.no));
                }
            };
            self.each_written(task, true, claim).await?;
        }
        Ok(keys)
    }

    /// A row that was passed over for another with its key is written only if that one is.
    async fn each_written(
        &self,
        task: &Record,
        with_names: bool,
        mut visit: impl FnMut(&MarkedItem) + Send,
    ) -> WorkResult {
        let has_stand_ins = task.template["duplicates"].as_str().is_some_and(|policy| policy != "fail");
        let key_of = |item: &MarkedItem| item.names.as_ref().map(|(key, _)| Digest::of(key, 0));
        let mut unwritten = DigestMap::<()>::default();
        if has_stand_ins && task.selected_count > Some(task.succeeded) {
            let note = |item: &MarkedItem| {
                unwritten.extend(key_of(item).filter(|_| item.was_left_unwritten()).map(|key| (key, ())))
            };
            self.ledger.each_item(task, true, note).await?;
        }
        let visit_written = |item: &MarkedItem| {
            if item.is_written() && !key_of(item).is_some_and(|key| unwritten.contains_key(&key)) {
                visit(item);
            }
        };
        Ok(self.ledger.each_item(task, with_names || !unwritten.is_empty(), visit_written).await?)
    }

    async fn written(&self) -> WorkResult<Vec<WrittenFile>> {
        let (mut files, mut later) = (Vec::new(), self.task.clone());
        for task in self.ledger.predecessors(&self.task).await? {
            let is_other_file = later.link == Some(Link::Correction);
            if is_other_file || files.is_empty() {
                let source = is_other_file.then(|| self.of(task.clone()).into_source());
                files.push(WrittenFile { source, rows: Numbers::default(), tasks: Vec::new(), unwritten: 0 });
            }
            if let Some(file) = files.last_mut() {
                file.tasks.push(task.id);
                if task.succeeded > 0 && file.rows.is_empty() {
                    file.unwritten = task.total.unwrap_or(0) - task.succeeded;
                }
                if task.succeeded > 0 {
                    let mut rows = Numbers::default();
                    self.each_written(&task, false, |item| rows.extend(item.numbers())).await?;
                    file.rows.add_all(rows);
                }
            }
            later = task;
        }
        Ok(files)
    }

    /// The file of another task of its chain.
    fn of(&self, task: Record) -> Self {
        let (store, ledger, db) = (self.store.clone(), self.ledger.clone(), self.db.clone());
        Self { store, local: CachedFile::default(), ledger, db, task, own_params: self.own_params.clone() }
    }

    /// For a retry: the task whose unwritten items it takes, if that has selected any.
    async fn decided_base(&self) -> WorkResult<Option<Record>> {
        if !self.task.takes_remainder() {
            return Ok(None);
        }
        Ok(self.ledger.base_of(&self.task).await?.filter(|base| base.decided_at.is_some()))
    }

    async fn spooled_by_base(&self, first_no: i64) -> WorkResult<Option<SpooledItems>> {
        let Some((task, end)) = self.decided_base().await?.map(|base| (base.id, base.chunk_count)) else {
            return Ok(None);
        };
        let (ledger, store) = (self.ledger.clone(), self.store.clone());
        let read = move |first: i32| {
            let (ledger, store) = (ledger.clone(), store.clone());
            async move {
                if first >= end {
                    return WorkResult::Ok(None);
                }
                let stored = ledger.segment_of(task, first).await?;
                let (segment, mut items) = (store.get_segment(task, &stored).await?, Vec::new());
                for chunk in first..stored.chunks.end {
                    let is_wanted = |item: &Spooled<'_>| item.no >= first_no && !item.is_left_out();
                    items.extend(segment.items(chunk)?.into_iter().filter(is_wanted).map(|item| Ok(item.into())));
                }
                Ok(Some((stream::iter(items), stored.chunks.end)))
            }
        };
        let segments = stream::try_unfold(self.ledger.chunk_from(task, first_no).await?, read);
        Ok(Some(segments.map_err(waybill_api::Error::from).try_flatten().boxed()))
    }
}

struct Receipts {
    ledger: Ledger,
    undone: Record,
}

impl EarlierTasks for Receipts {
    fn undo_records(&self) -> BoxStream<'static, waybill_api::Result<UndoRecord>> {
        self.ledger.undo_records(self.undone.id).map_err(|error| WorkError::from(error).into()).boxed()
    }

    fn later_undo_records(&self) -> BoxStream<'static, waybill_api::Result<UndoRecord>> {
        self.ledger.later_undo_records(&self.undone).map_err(|error| WorkError::from(error).into()).boxed()
    }
}

impl Engine {
    /// The task as business code sees it.
    #[boxed]
    pub(crate) async fn source(&self, task: &Record) -> WorkResult<Source> {
        let key = task.source_key.clone().unwrap_or_default();
        let own_params = self.registry.kind(&task.kind).map(|kind| kind.own_params()).unwrap_or_default();
        let db = self.pools.business.clone();
        Ok(match task.input_mode {
            InputMode::File => {
                let local = if self.store.is_local() { CachedFile::default() } else { self.file_cache.get(&key) };
                let (store, ledger) = (self.store.clone(), self.ledger.clone());
                StoredFile { store, local, ledger, db, task: task.clone(), own_params }.into_source()
            }
            InputMode::Receipts => {
                let undone = match self.ledger.record(key.parse().unwrap_or_default()).await {
                    Ok(undone) if undone.input_deleted_at.is_none() || task.total.is_some() => undone,
                    Ok(_) | Err(LedgerError::NotFound(_)) => {
                        return Err(WorkError::fault(Diagnostic::new(
                            "undo_expired",
                            message!(undo_expired, id = key),
                        )));
                    }
                    Err(error) => return Err(error.into()),
                };
                let mut facts = facts(&self.ledger, task, own_params);
                facts.plan = facts.plan.or(undone.plan.clone());
                facts
                    .extensions
                    .insert::<Arc<dyn EarlierTasks>>(Arc::new(Receipts { ledger: self.ledger.clone(), undone }));
                engine::source(facts, db, ())
            }
            _ => engine::source(facts(&self.ledger, task, own_params), db, ()),
        })
    }
}

fn facts(ledger: &Ledger, task: &Record, own_params: Vec<String>) -> Facts {
    Facts {
        repertoire: ledger.repertoire(),
        task_id: task.id,
        origin_id: task.origin_id,
        ledger_id: ledger.identity().of_task(task.file_id()).to_owned(),
        kind: task.kind.clone(),
        name: task.source_name.clone(),
        owner: task.created_by.clone(),
        scope: task.scope.clone(),
        params: task.params.clone(),
        own_params,
        options: task.options.clone(),
        template: task.template.clone(),
        reference: (task.input_mode == InputMode::Reference).then(|| task.source_key.clone().unwrap_or_default()),
        // A precheck that runs again must find what the first one found.
        plan: task.total.and(task.plan.clone()),
        has_waited: task.options.confirm || task.was_paused || task.execution > 1,
        ..Facts::default()
    }
}

/// The items that a result file has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdicts {
    Failed,
    /// The failed ones, and those that the task did not come to write.
    Unwritten,
    All,
}

impl Engine {
    /// Returns the file's name, if the processor wrote one.
    #[boxed]
    pub(crate) async fn write_report(
        &self,
        task: &Record,
        source: &Source,
        path: &Path,
        which: Verdicts,
        csv: bool,
    ) -> waybill_api::Result<Option<String>> {
        let code = self.registry.implementation(&task.processor).map_err(WorkError::from)?;
        let Some(processor) = code.as_processor() else { return Ok(None) };
        let (all_items, total) = (which != Verdicts::Failed, task.total.unwrap_or(0));
        let is_wanted = move |detail: &Detail| ready(which != Verdicts::Unwritten || detail.outcome.is_none());
        let verdicts = self.ledger.verdicts(task, all_items).try_filter(is_wanted);
        let verdicts = verdicts.map_err(|error| WorkError::from(error).into()).boxed();
        let count = match which {
            Verdicts::Failed => task.failed,
            Verdicts::Unwritten => total - task.succeeded,
            Verdicts::All => total,
        };
        let mut report = engine::report(verdicts, count.unsigned_abs(), all_items, csv, path.to_owned());
        processor.report(source, &mut report).await?;
        Ok(engine::report_file(&report).map(str::to_owned))
    }
}
