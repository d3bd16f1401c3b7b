use std::any::Any;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures::StreamExt;
use futures::stream::BoxStream;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::PgPool;

use crate::engine::view::Edits;
use crate::engine::{EarlierLoad, Load};
use crate::engine::{Facts, Input, UndoRecord, WrittenFile, decode};
use crate::{Error, Language, Options, Params, Result, Scope, Selected, TaskId};

/// A task as business code sees it: who asked for what, and the input. Cheap to clone.
#[derive(Clone)]
pub struct Source(pub(crate) Arc<Inner>, pub(crate) Option<(i64, Arc<str>)>);

pub(crate) struct Inner {
    pub facts: Facts,
    pub db: PgPool,
    pub input: Box<dyn Input>,
    pub plan: OnceLock<Box<dyn Any + Send + Sync>>,
    pub target: OnceLock<String>,
    pub offers_undo: AtomicBool,
    pub warnings: Mutex<Vec<String>>,
}

impl Source {
    /// The task's id. It is 0 where there is no task: before creation, in `waybill check` and for a blank workbook.
    pub fn task_id(&self) -> TaskId {
        self.0.facts.task_id
    }

    /// The id of the first task in this one's chain of retries, or its own. Keys made from it survive a retry.
    pub fn origin_id(&self) -> TaskId {
        self.0.facts.origin_id.unwrap_or(self.task_id())
    }

    /// The number of the item at hand, in an import's `write` and in a [`Transform`](crate::Transform).
    pub fn item_no(&self) -> Result<i64> {
        Ok(self.item()?.0)
    }

    /// The idempotency key of that item.
    pub fn item_key(&self) -> Result<&str> {
        Ok(&self.item()?.1)
    }

    fn item(&self) -> Result<&(i64, Arc<str>)> {
        self.1
            .as_ref()
            .ok_or_else(|| Error::abort("the processor made a mistake: it asks for an item where there is none"))
    }

    /// The kind that the task was created as.
    pub fn kind(&self) -> &str {
        &self.0.facts.kind
    }

    /// The name of the uploaded file, or the name that was given with the reference.
    pub fn name(&self) -> &str {
        &self.0.facts.name
    }

    /// The owner's id.
    pub fn owner(&self) -> &str {
        &self.0.facts.owner
    }

    /// The owner's trusted scope, such as a tenant id, as it was at creation.
    pub fn scope(&self) -> &Scope {
        &self.0.facts.scope
    }

    /// The task's parameters.
    pub fn params(&self) -> &Params {
        &self.0.facts.params
    }

    /// The options that the task was created with.
    pub fn options(&self) -> &Options {
        &self.0.facts.options
    }

    /// The language in which the owner wants messages.
    pub fn language(&self) -> Language {
        self.options().language.unwrap_or_default()
    }

    /// A pool for reading outside the engine's transaction. Writes through it are not exactly-once.
    pub fn db(&self) -> &PgPool {
        &self.0.db
    }

    /// The reference that the task was created with.
    pub fn reference(&self) -> Result<&str> {
        self.0.facts.reference.as_deref().ok_or_else(|| Error::abort("this task's input is not a reference"))
    }

    /// The uploaded file, for reading. From a remote store it is fetched on first use.
    ///
    /// The path has no extension: see [`name`](Self::name). It is valid while a clone of this source lives.
    pub async fn file(&self) -> Result<&Path> {
        self.0.input.file().await
    }

    /// What the precheck kept with [`Items::set_plan`](crate::Items::set_plan). It is decoded once, not for each batch.
    pub fn plan<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<&T> {
        let unreadable = || Error::abort("the processor cannot read the plan that its precheck stored");
        if self.0.plan.get().is_none() {
            let json = self.0.facts.plan.as_deref().ok_or_else(unreadable)?;
            let plan: T = serde_json::from_str(json).map_err(|_| unreadable())?;
            self.0.plan.get_or_init(|| Box::new(plan));
        }
        self.0.plan.get().and_then(|plan| plan.downcast_ref()).ok_or_else(unreadable)
    }

    /// The snapshot of the kind's settings in `waybill.toml`, or null.
    #[doc(hidden)]
    pub fn template(&self) -> &Value {
        &self.0.facts.template
    }

    /// Whether the kind declares this parameter for its own ends.
    #[doc(hidden)]
    pub fn is_own_param(&self, name: &str) -> bool {
        self.0.facts.own_params.iter().any(|own| own == name)
    }

    /// In `validate`, names what the task writes to, so that a second load of the same bytes is known.
    #[doc(hidden)]
    pub fn set_target(&self, target: String) {
        self.0.target.get_or_init(|| target);
    }

    /// In `validate`, makes the task undoable unless its options say otherwise.
    #[doc(hidden)]
    pub fn offer_undo(&self) {
        self.0.offers_undo.store(true, Ordering::Relaxed);
    }

    /// The tasks that this one may repeat, newest first. A retry that goes on with its task has none.
    #[doc(hidden)]
    pub async fn earlier_loads(&self, load: &Load) -> Result<Vec<EarlierLoad>> {
        self.0.input.earlier_loads(load).await
    }

    /// What the tasks before this one in its chain have written, newest file first.
    #[doc(hidden)]
    pub async fn written_files(&self) -> Result<Vec<WrittenFile>> {
        self.0.input.written_files().await
    }

    /// The option `headers` with which the owner has last imported a file that had these headers.
    #[doc(hidden)]
    pub async fn accepted_mapping(&self, header_set: &str) -> Result<Option<Value>> {
        self.0.input.accepted_mapping(header_set).await
    }

    /// In `validate`, tells the operator of something in the template that is probably not meant.
    #[doc(hidden)]
    pub fn warn(&self, warning: String) {
        self.0.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
    }

    /// In `validate` of a template, whether callers over HTTP may use it.
    #[doc(hidden)]
    pub fn is_offered(&self) -> bool {
        self.0.facts.is_offered
    }

    /// What the owner has changed in the file.
    #[doc(hidden)]
    pub async fn edits(&self) -> Result<Option<Edits>> {
        self.0.input.edits().await
    }

    /// For a retry: the items from this number on that have data, of the task whose unwritten items it takes.
    #[doc(hidden)]
    pub async fn earlier_items<T: DeserializeOwned + 'static>(
        &self,
        first_no: i64,
    ) -> Result<Option<BoxStream<'static, Result<Selected<T>>>>> {
        let items = self.0.input.earlier_items(first_no).await?;
        Ok(items.map(|items| items.map(|item| decode(&item?)).boxed()))
    }

    /// For an undo: what the undone task kept, last item first. Until it sets its own, `plan` is that task's.
    #[doc(hidden)]
    pub fn undo_records(&self) -> BoxStream<'static, Result<UndoRecord>> {
        self.0.input.undo_records()
    }

    /// For an undo: what the undos of the same target have kept since the undone task began, oldest undo first.
    #[doc(hidden)]
    pub fn later_undo_records(&self) -> BoxStream<'static, Result<UndoRecord>> {
        self.0.input.later_undo_records()
    }
}
