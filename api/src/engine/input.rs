//! What stands behind a [`Source`](crate::Source).

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::Extensions;
use serde_json::Value;
use waybill_messages::message;

use super::Repertoire;
use crate::{Error, Options, Params, Result, Scope, TaskId};

/// What a source tells.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub repertoire: Repertoire,
    pub task_id: TaskId,
    /// For a retry: the first task of its chain.
    pub origin_id: Option<TaskId>,
    pub kind: String,
    pub name: String,
    pub owner: String,
    pub scope: Scope,
    pub params: Params,
    /// The names of the parameters that the kind declares for its own ends.
    pub own_params: Vec<String>,
    pub options: Options,
    pub template: Value,
    pub reference: Option<String>,
    pub plan: Option<String>,
    /// What other crates tell the built-in kinds.
    pub extensions: Extensions,
}

/// Where a source gets its file.
pub trait Input: Send + Sync {
    fn file(&self) -> BoxFuture<'_, Result<&Path>> {
        async { Err(Error::abort(message!(input_not_a_file))) }.boxed()
    }
}

impl<T: Input> Input for Arc<T> {
    fn file(&self) -> BoxFuture<'_, Result<&Path>> {
        (**self).file()
    }
}

/// No input.
impl Input for () {}

/// A local file.
impl Input for PathBuf {
    fn file(&self) -> BoxFuture<'_, Result<&Path>> {
        async { Ok(self.as_path()) }.boxed()
    }
}
