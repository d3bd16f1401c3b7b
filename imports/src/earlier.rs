//! What the engine tells a built-in import of earlier tasks.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use waybill_api::engine::{self, OwnedSpooled};
use waybill_api::{Error, Result, Selected, Source, TaskId};
use waybill_ledger::{EarlierLoad, Load, UndoRecord};
use waybill_sheets::rows::FirstRows;
use waybill_sheets::{Edits, Numbers};

pub type SpooledItems = BoxStream<'static, Result<OwnedSpooled>>;

/// The engine puts one among a source's extensions. The defaults are for a file that has no task.
pub trait EarlierTasks: Send + Sync {
    /// What the owner has changed in the file.
    fn edits(&self) -> BoxFuture<'_, Result<Option<Edits>>> {
        async { Ok(None) }.boxed()
    }

    /// The tasks that this one may repeat, newest first. A retry that goes on with its task has none.
    fn loads<'a>(&'a self, _: &'a Load) -> BoxFuture<'a, Result<Vec<EarlierLoad>>> {
        async { Ok(Vec::new()) }.boxed()
    }

    /// What the tasks before this one in its chain have written, newest file first.
    fn written_files(&self) -> BoxFuture<'_, Result<Vec<WrittenFile>>> {
        async { Ok(Vec::new()) }.boxed()
    }

    /// The keys in the receipts of the rows that those have written, each with its [number](crate::Claimant::number).
    fn written_keys(&self) -> BoxFuture<'_, Result<FirstRows>> {
        async { Ok(FirstRows::default()) }.boxed()
    }

    /// The option `headers` with which the owner has last imported a file that had these headers.
    fn accepted_mapping<'a>(&'a self, _header_set: &'a str) -> BoxFuture<'a, Result<Option<Value>>> {
        async { Ok(None) }.boxed()
    }

    /// For a retry: the items from this number on that have data, of the task whose unwritten items it takes.
    fn items(&self, _first_no: i64) -> BoxFuture<'_, Result<Option<SpooledItems>>> {
        async { Ok(None) }.boxed()
    }

    /// For an undo: what the undone task kept, last item first. Until it sets its own, its plan is that task's.
    fn undo_records(&self) -> BoxStream<'static, Result<UndoRecord>> {
        stream::once(async { Err(Error::abort(message!(not_an_undo))) }).boxed()
    }

    /// For an undo: what the undos of the same target have kept since the undone task began, oldest undo first.
    fn later_undo_records(&self) -> BoxStream<'static, Result<UndoRecord>> {
        stream::empty().boxed()
    }
}

impl EarlierTasks for () {}

/// A file of which the earlier tasks of a chain have written rows.
pub struct WrittenFile {
    /// With its edits and reading options. `None` for the task's own file.
    pub source: Option<Source>,
    pub rows: Numbers,
    /// The tasks that have read it.
    pub tasks: Vec<TaskId>,
    /// How many of its items they have left unwritten.
    pub unwritten: i64,
}

pub fn earlier(source: &Source) -> &dyn EarlierTasks {
    engine::facts(source).extensions.get::<Arc<dyn EarlierTasks>>().map_or(&(), |tasks| &**tasks)
}

/// [`EarlierTasks::items`], decoded.
pub async fn earlier_items<T: DeserializeOwned + 'static>(
    source: &Source,
    first_no: i64,
) -> Result<Option<BoxStream<'static, Result<Selected<T>>>>> {
    let items = earlier(source).items(first_no).await?;
    Ok(items.map(|items| items.map(|item| item?.borrowed().selected()).boxed()))
}
