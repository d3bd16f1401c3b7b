//! What the engine and a built-in import tell each other: of earlier tasks, and in `validate`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use waybill_api::engine::{self, Facts, OwnedSpooled};
use waybill_api::{Error, Result, Selected, Source, TaskId};
use waybill_ledger::{EarlierLoad, Load, UndoRecord};
use waybill_messages::Message;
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

/// The engine puts one among the source's extensions, and reads it afterwards.
#[derive(Clone, Default)]
pub struct Validation(Arc<Mutex<Findings>>);

#[derive(Default)]
pub struct Findings {
    pub subject: Subject,
    /// What the task writes to, so that a second load of the same bytes is known.
    pub target: Option<String>,
    /// Makes the task undoable unless its options say otherwise.
    pub offers_undo: bool,
    /// Makes the task atomic, with no failed row allowed.
    pub is_all_or_nothing: bool,
    /// For the operator: what in the template is probably not meant.
    pub warnings: Vec<Message>,
}

/// What is validated.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Subject {
    /// An owner's request.
    #[default]
    Request,
    /// A template alone, with the names that callers' scopes are known to have.
    Template {
        /// Whether callers over HTTP may use it.
        is_offered: bool,
    },
}

impl Validation {
    pub fn begin(facts: &mut Facts, subject: Subject) -> Self {
        let validation = Self::default();
        validation.findings().subject = subject;
        facts.extensions.insert(validation.clone());
        validation
    }

    /// Outside `validate`, one that nobody reads.
    pub fn of(source: &Source) -> Self {
        engine::facts(source).extensions.get().cloned().unwrap_or_default()
    }

    pub fn is_of_request(&self) -> bool {
        self.findings().subject == Subject::Request
    }

    pub fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
