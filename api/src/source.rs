use std::any::Any;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use sqlx::PgPool;

use crate::engine::{Facts, Input};
use crate::{Error, Language, Options, Params, Result, TaskId};

/// A task as business code sees it: who asked for what, and the input. Cheap to clone.
#[derive(Clone)]
pub struct Source(pub(crate) Arc<Inner>, pub(crate) Option<(i64, Arc<str>)>);

pub(crate) struct Inner {
    pub facts: Facts,
    pub db: PgPool,
    pub input: Box<dyn Input>,
    pub plan: Decoded,
}

/// A list that only grows, with the plan as each type that it was asked for.
#[derive(Default)]
pub(crate) struct Decoded(OnceLock<(Box<dyn Any + Send + Sync>, Box<Decoded>)>);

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
        self.1.as_ref().ok_or_else(|| Error::abort(message!(mistake_no_item)))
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
        self.0.facts.reference.as_deref().ok_or_else(|| Error::abort(message!(input_not_a_reference)))
    }

    /// The uploaded file, for reading. From a remote store it is fetched on first use.
    ///
    /// The path has no extension: see [`name`](Self::name). It is valid while a clone of this source lives.
    pub async fn file(&self) -> Result<&Path> {
        self.0.input.file().await
    }

    /// What the precheck kept with [`Items::set_plan`](crate::Items::set_plan). It is decoded once, not for each batch.
    pub fn plan<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<&T> {
        let unreadable = || Error::abort(message!(plan_unreadable));
        let mut decoded = &self.0.plan;
        loop {
            let (plan, next) = match decoded.0.get() {
                Some(entry) => entry,
                None => {
                    let json = self.0.facts.plan.as_deref().ok_or_else(unreadable)?;
                    let plan: T = serde_json::from_str(json).map_err(|_| unreadable())?;
                    decoded.0.get_or_init(|| (Box::new(plan), Box::default()))
                }
            };
            match plan.downcast_ref() {
                Some(plan) => return Ok(plan),
                None => decoded = next,
            }
        }
    }
}

/// Trusted values that confine a task, such as `tenant_id`.
pub type Scope = BTreeMap<String, String>;

/// Who creates or asks for a task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Owner {
    /// The id that the host application knows the user by.
    pub id: String,
    /// Roles, for `authorize` and a kind's `allow`.
    pub roles: Vec<String>,
    /// Stored with each new task. An owner with a scope sees no task of another scope.
    pub scope: Scope,
}

impl Owner {
    /// An owner with no roles and no scope.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), roles: Vec::new(), scope: Scope::new() }
    }

    /// Adds a role.
    #[must_use]
    pub fn role(mut self, role: impl Into<String>) -> Self {
        self.roles.push(role.into());
        self
    }

    /// Adds a value to the scope.
    #[must_use]
    pub fn scoped(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.scope.insert(name.into(), value.into());
        self
    }
}
