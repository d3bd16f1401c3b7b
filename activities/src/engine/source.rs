//! Hands a stored task's input to business code.

use std::path::Path;

use async_recursion::async_recursion as boxed;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use waybill_api::engine::view::Edits;
use waybill_api::engine::{self, Bilingual, Facts, Input, Spooled, UndoRecord};
use waybill_api::engine::{EarlierLoad, Load};
use waybill_api::{InputMode, Link, Source};
use waybill_ledger::{Error as LedgerError, Ledger, LocalFile, Record, Store};

use super::file_cache::CachedFile;
use super::handle::Engine;
use crate::failure::{WorkError, WorkResult};
use crate::faults;

struct StoredFile {
    store: Store,
    key: String,
    sha256: Option<String>,
    local: CachedFile,
    ledger: Ledger,
    /// The task, if it is a retry.
    retry: Option<Record>,
    facts: Facts,
}

impl Input for StoredFile {
    fn file(&self) -> BoxFuture<'_, waybill_api::Result<&Path>> {
        let fetch = || async {
            let file = self.store.fetch(&self.key).await?.ok_or_else(|| WorkError::fault(faults::file_missing()))?;
            if matches!(file, LocalFile::Copy(_)) && Some(file.sha256().await?) != self.sha256 {
                return Err(WorkError::fault(faults::file_changed()));
            }
            Ok(file)
        };
        async move { Ok(self.local.get_or_try_init(fetch).await?.path()) }.boxed()
    }

    fn edits(&self) -> BoxFuture<'_, waybill_api::Result<Option<Edits>>> {
        let Some(retry) = &self.retry else { return async { Ok(None) }.boxed() };
        async move { Ok(self.ledger.edits(retry.id).await.map_err(WorkError::from)?) }.boxed()
    }

    fn earlier_loads<'a>(&'a self, load: &'a Load) -> BoxFuture<'a, waybill_api::Result<Vec<EarlierLoad>>> {
        let find = async move {
            if self.decided_base().await?.is_some() {
                return Ok(Vec::new());
            }
            let sha256 = self.sha256.as_deref().unwrap_or_default();
            WorkResult::Ok(self.ledger.earlier_loads(&self.facts, sha256, load).await?)
        };
        async { Ok(find.await?) }.boxed()
    }

    fn earlier_items(&self, first_no: i64) -> BoxFuture<'_, waybill_api::Result<Option<Items>>> {
        async move { Ok(self.spooled_by_base(first_no).await?) }.boxed()
    }
}

type Items = BoxStream<'static, waybill_api::Result<Spooled>>;

impl StoredFile {
    /// For a retry: the task whose unwritten items it takes, if that has selected any.
    async fn decided_base(&self) -> WorkResult<Option<Record>> {
        let Some(retry) = self.retry.as_ref().filter(|retry| retry.takes_remainder()) else { return Ok(None) };
        Ok(self.ledger.base_of(retry).await?.filter(|base| base.decided_at.is_some()))
    }

    async fn spooled_by_base(&self, first_no: i64) -> WorkResult<Option<Items>> {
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
                    items.extend(segment.items(chunk)?.into_iter().filter(|item| item.no >= first_no).map(Ok));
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

impl Input for Receipts {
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
        let mut facts = Facts {
            repertoire: self.ledger.repertoire(),
            task_id: task.id,
            origin_id: task.origin_id,
            kind: task.kind.clone(),
            name: task.source_name.clone(),
            owner: task.created_by.clone(),
            scope: task.scope.clone(),
            params: task.params.clone(),
            own_params: self.registry.kind(&task.kind).map(|kind| kind.own_params()).unwrap_or_default(),
            options: task.options.clone(),
            template: task.template.clone(),
            reference: (task.input_mode == InputMode::Reference).then(|| key.clone()),
            // A precheck that runs again must find what the first one found.
            plan: task.total.and(task.plan.clone()),
            is_offered: false,
        };
        let db = self.pools.business.clone();
        Ok(match task.input_mode {
            InputMode::File => {
                let local = if self.store.is_local() { CachedFile::default() } else { self.file_cache.get(&key) };
                let sha256 = task.input_fingerprint.clone();
                let (store, ledger) = (self.store.clone(), self.ledger.clone());
                let retry = (task.link == Some(Link::Retry)).then(|| task.clone());
                let own = Facts { plan: None, template: Default::default(), ..facts.clone() };
                engine::source(facts, db, StoredFile { store, key, sha256, local, ledger, retry, facts: own })
            }
            InputMode::Receipts => {
                let undone = match self.ledger.record(key.parse().unwrap_or_default()).await {
                    Ok(undone) if undone.input_deleted_at.is_none() || task.total.is_some() => undone,
                    Ok(_) | Err(LedgerError::NotFound(_)) => {
                        return Err(WorkError::fault(Bilingual::new(
                            "undo_expired",
                            format!("what task {key} kept for an undo has expired"),
                            format!("任务 {key} 为撤销保留的数据已过期"),
                        )));
                    }
                    Err(error) => return Err(error.into()),
                };
                facts.plan = facts.plan.or(undone.plan.clone());
                engine::source(facts, db, Receipts { ledger: self.ledger.clone(), undone })
            }
            _ => engine::source(facts, db, ()),
        })
    }
}
