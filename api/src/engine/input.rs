//! What stands behind a [`Source`](crate::Source).

use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use serde_json::Value;

use super::view::Edits;
use super::{Numbers, Repertoire, Spooled};
use crate::{Error, Options, Params, Result, Scope, Source, TaskId};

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
    /// Whether callers over HTTP may use the kind. Known only while templates are checked.
    pub is_offered: bool,
}

/// What a processor kept with an item's receipt, to undo it.
#[derive(Clone, Debug)]
pub struct UndoRecord {
    pub item_no: i64,
    pub key: String,
    pub record: Vec<u8>,
}

/// What a precheck loads, and where to.
#[derive(Clone, Debug)]
pub struct Load {
    /// The table. With none, the task's kind stands for it.
    pub target: Option<String>,
    /// A digest of what tells the tables of one file apart, such as the sheet.
    pub part: String,
}

/// A task of the same scope and target whose rows still stand, or are being written.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct EarlierLoad {
    pub id: TaskId,
    /// Whether it has the same owner, who alone may be told its id.
    pub is_own: bool,
    pub day: String,
    /// Whether it has the same bytes. Otherwise its file had the same name, and has lately loaded in part.
    pub is_same_file: bool,
    pub is_running: bool,
}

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

/// Where a source gets its data.
pub trait Input: Send + Sync {
    fn file(&self) -> BoxFuture<'_, Result<&Path>> {
        async { Err(Error::abort("this task's input is not a file")) }.boxed()
    }

    fn edits(&self) -> BoxFuture<'_, Result<Option<Edits>>> {
        async { Ok(None) }.boxed()
    }

    fn earlier_loads<'a>(&'a self, _: &'a Load) -> BoxFuture<'a, Result<Vec<EarlierLoad>>> {
        async { Ok(Vec::new()) }.boxed()
    }

    fn written_files(&self) -> BoxFuture<'_, Result<Vec<WrittenFile>>> {
        async { Ok(Vec::new()) }.boxed()
    }

    fn accepted_mapping<'a>(&'a self, _header_set: &'a str) -> BoxFuture<'a, Result<Option<Value>>> {
        async { Ok(None) }.boxed()
    }

    fn undo_records(&self) -> BoxStream<'static, Result<UndoRecord>> {
        futures::stream::once(async { Err(Error::abort("this task is not an undo")) }).boxed()
    }

    fn later_undo_records(&self) -> BoxStream<'static, Result<UndoRecord>> {
        futures::stream::empty().boxed()
    }

    fn earlier_items(&self, _first_no: i64) -> BoxFuture<'_, Result<Option<BoxStream<'static, Result<Spooled>>>>> {
        async { Ok(None) }.boxed()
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
