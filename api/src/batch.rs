use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::engine::{Listeners, Receipt};
use crate::{Error, Event, Language, Outcome, Result, Source};

/// An item that passed the precheck and is still pending.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selected<T> {
    /// The item's number within its task.
    pub no: i64,
    /// The idempotency key that the precheck stored.
    pub key: String,
    /// What the precheck read.
    pub data: T,
}

impl<T> Selected<T> {
    /// The same item with other data.
    pub fn with_data<U>(self, data: U) -> Selected<U> {
        Selected { no: self.no, key: self.key, data }
    }
}

/// What surrounds the items of one transaction.
pub struct Batch {
    pub(crate) source: Source,
    pub(crate) context: Context,
    pub(crate) stopping: Arc<AtomicBool>,
    pub(crate) listeners: Listeners,
    pub(crate) may_end_early: bool,
    pub(crate) takes_savepoints: bool,
    pub(crate) has_shared_ranks: bool,
}

impl Batch {
    /// The task and its input.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Values that commit with this batch. To set them, the kind must say
    /// [`keeps_context`](crate::Kind::keeps_context).
    pub fn context(&mut self) -> &mut Context {
        &mut self.context
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    pub(crate) fn announce_transform(&self, item_no: i64) {
        self.listeners.emit(&Event::ItemTransformed { task: self.source.task_id(), item_no });
    }
}

/// What processing did with an item.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Done {
    /// What happened to the target.
    pub outcome: Outcome,
    pub(crate) receipt: Receipt,
}

impl Done {
    /// Something new was written.
    pub fn inserted() -> Self {
        Outcome::Inserted.into()
    }

    /// Something that existed was changed.
    pub fn updated() -> Self {
        Outcome::Updated.into()
    }

    /// The target already held this.
    pub fn unchanged() -> Self {
        Outcome::Unchanged.into()
    }

    /// The item was left out on purpose.
    pub fn filtered() -> Self {
        Outcome::Filtered.into()
    }

    /// The item fails with this message, while the rest of its batch commits. Nothing is rolled back, so nothing of the
    /// item may have been written through the transaction.
    pub fn failed(message: impl Into<String>) -> Self {
        crate::engine::rejected(&Error::reject(message.into()), Language::English)
    }

    /// Links the receipt to what was written, as its `result_type` and `result_id`.
    ///
    /// An id that equals the item's key takes no room in the ledger.
    #[must_use]
    pub fn result(mut self, result_type: impl Into<Arc<str>>, result_id: impl Into<String>) -> Self {
        self.receipt.result = Some((result_type.into(), crate::engine::ResultId::Other(result_id.into())));
        self
    }
}

impl From<Outcome> for Done {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, receipt: Receipt::default() }
    }
}

const MAX_BYTES: usize = 64 * 1024;

/// A few named values, at most 64 KiB as JSON, that commit with the work and come back after a crash or restart.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub(crate) values: Map<String, Value>,
    pub(crate) changed: bool,
}

impl Context {
    /// The value under `key`, if there is one.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.values.get(key).map(T::deserialize).transpose()?)
    }

    /// Keeps `value` under `key`.
    pub fn set(&mut self, key: impl Into<String>, value: impl Serialize) -> Result<()> {
        self.values.insert(key.into(), serde_json::to_value(value)?);
        self.changed = true;
        if serde_json::to_vec(&self.values)?.len() > MAX_BYTES {
            return Err(Error::abort(message!(context_too_large)));
        }
        Ok(())
    }
}
