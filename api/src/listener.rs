use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::engine::{Notes, RawItem, Rejection, Spooled};
use crate::{Outcome, Problem, Stage, Task, TaskId};

/// Hears what the engine does, in the process where it happens.
///
/// Events are for logs and metrics: a crash can lose or repeat one. A listener runs on the engine's threads, so it
/// must not block. Its panic is logged and changes no result.
pub trait Listener: Send + Sync + 'static {
    /// Hears one event.
    fn on(&self, event: &Event<'_>);
}

impl<F: Fn(&Event<'_>) + Send + Sync + 'static> Listener for F {
    fn on(&self, event: &Event<'_>) {
        self(event);
    }
}

/// Something that the engine did.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields explain themselves")]
pub enum Event<'a> {
    /// An execution of a job began.
    JobStarted(&'a Task),
    /// An execution of a job ended.
    JobEnded(&'a Task),
    /// An execution of a task began.
    TaskStarted(&'a Task),
    /// An execution of a task ended.
    TaskEnded(&'a Task),
    /// A transaction of so many items began.
    BatchStarted { task: TaskId, items: usize },
    /// That transaction ended.
    BatchEnded { task: TaskId, items: usize, committed: bool },
    /// The precheck's verdict on an item was stored.
    ItemRead { task: TaskId, item_no: i64 },
    /// An item went through a pipeline's transform.
    ItemTransformed { task: TaskId, item_no: i64 },
    /// An item's receipt was committed.
    ItemWritten { task: TaskId, item_no: i64, outcome: Outcome },
    /// An item failed, in the precheck or in processing.
    ItemSkipped { task: TaskId, item_no: i64, message: &'a str },
    /// Follows each [`ItemSkipped`](Self::ItemSkipped), with the item itself.
    ItemFailed(&'a FailedItem<'a>),
}

/// An item that has failed.
#[derive(Debug)]
#[non_exhaustive]
pub struct FailedItem<'a> {
    /// Its task.
    pub task: TaskId,
    /// Its number.
    pub item_no: i64,
    /// Its idempotency key.
    pub key: &'a str,
    /// Where it failed.
    pub stage: Stage,
    /// Why it failed.
    pub message: &'a str,
    /// The same for programs.
    pub problems: &'a [Problem],
    /// For one that failed the precheck: the masked values that its receipt shows.
    pub display: Option<&'a str>,
    payload: &'a [u8],
}

impl<'a> FailedItem<'a> {
    /// The processor's item, which is not masked. `None` if it is no `T`, or if the precheck failed it before it had one.
    pub fn data<T: DeserializeOwned>(&self) -> Option<T> {
        rmp_serde::from_slice(self.payload).ok()
    }

    #[doc(hidden)]
    pub fn in_precheck(task: TaskId, item: &'a RawItem, message: &'a str) -> Self {
        let (RawItem { no, key, .. }, Notes { problems, display, payload, .. }) = (item, item.notes());
        Self {
            task,
            item_no: *no,
            key,
            stage: Stage::Validating,
            message,
            problems,
            display: display.as_deref(),
            payload,
        }
    }

    #[doc(hidden)]
    pub fn in_processing(task: TaskId, item: Spooled<'a>, rejection: &'a Rejection) -> Self {
        let (Spooled { no, key, payload, .. }, Rejection { message, problems }) = (item, rejection);
        Self { task, item_no: no, key, stage: Stage::Processing, message, problems, display: None, payload }
    }
}

/// The registered listeners.
#[derive(Clone, Default)]
pub struct Listeners(Arc<Vec<Arc<dyn Listener>>>);

#[doc(hidden)]
impl Listeners {
    pub fn add(&mut self, listener: impl Listener) {
        Arc::make_mut(&mut self.0).push(Arc::new(listener));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn emit_failure(&self, item: &FailedItem<'_>) {
        self.emit(&Event::ItemSkipped { task: item.task, item_no: item.item_no, message: item.message });
        self.emit(&Event::ItemFailed(item));
    }

    pub fn emit(&self, event: &Event<'_>) {
        for listener in self.0.iter() {
            // The panic hook has already logged it.
            let _ = catch_unwind(AssertUnwindSafe(|| listener.on(event)));
        }
    }
}
