use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::PgConnection;

use crate::engine::{Meter, OutputFile, Spooled};
use crate::{Batch, Context, Done, Error, Items, Kind, Owner, Report, Result, Selected, Source, Summary};

/// A kind of batch: how its input becomes items, and how an item is written.
///
/// Write the methods as `async fn`. Run blocking work through `tokio::task::spawn_blocking`.
pub trait Processor: Send + Sync + 'static {
    /// What the precheck hands to processing. It is stored in between, so a newer build must still be able to
    /// deserialize the items of tasks that are unfinished.
    type Item: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// The name, input and settings of this kind. Asked once, at registration.
    fn kind(&self) -> Kind;

    /// Reads the whole input and reports each item once, in ascending order. It must not write to the target.
    ///
    /// After a crash it runs again. It must then give the same numbers and keys, or [`resume`](Items::resume). An error
    /// fails the task.
    fn precheck(&self, source: &Source, items: &mut Items<Self::Item>) -> impl Future<Output = Result<()>> + Send;

    /// Writes one item. Do not commit or roll back `tx`.
    ///
    /// Writes through `tx` commit with the item's receipt, exactly once. Anything else (mail, HTTP, files) can repeat
    /// after a crash or a rolled-back batch: key it by the task id and `item.no`, or by `item.key`.
    fn process(
        &self,
        tx: &mut PgConnection,
        item: Selected<Self::Item>,
        batch: &mut Batch,
    ) -> impl Future<Output = Result<Done>> + Send;

    /// Writes the items of one transaction, and returns a result for each, in order. Override it to write in bulk.
    ///
    /// On an error the whole batch rolls back, and each item comes again in a batch of its own. To fail one item and
    /// commit the others, give it [`Done::failed`].
    fn process_batch(
        &self,
        tx: &mut PgConnection,
        items: Vec<Selected<Self::Item>>,
        batch: &mut Batch,
    ) -> impl Future<Output = Result<Vec<Done>>> + Send {
        async move {
            let mut results = Vec::with_capacity(items.len());
            for item in items {
                // The engine commits the results so far, and leaves the rest pending.
                if !results.is_empty() && batch.is_stopping() {
                    break;
                }
                results.push(self.process(tx, item, batch).await?);
            }
            Ok(results)
        }
    }

    /// A built-in kind overrides it to borrow from the spool.
    #[doc(hidden)]
    fn process_spooled(
        &self,
        tx: &mut PgConnection,
        items: &[Spooled<'_>],
        batch: &mut Batch,
    ) -> impl Future<Output = Result<Vec<Done>>> + Send {
        async move {
            let selected = items.iter().map(Spooled::selected).collect::<Result<_>>()?;
            self.process_batch(tx, selected, batch).await
        }
    }

    /// Runs once every item has its receipt, to set an exit status, write a result file or tidy the input up.
    ///
    /// After a crash it runs again. It does not run for a task that is cancelled or meets a fault. An error fails the task,
    /// and a restart comes here again.
    fn summarize(&self, summary: &mut Summary) -> impl Future<Output = Result<()>> + Send {
        let _ = summary;
        async { Ok(()) }
    }

    /// Refuses a creation by this owner with [`Error::reject`]. By default everyone may.
    fn authorize(&self, owner: &Owner) -> impl Future<Output = Result<()>> + Send {
        let _ = owner;
        async { Ok(()) }
    }

    /// Refuses a creation whose parameters cannot work, with [`Error::reject`]. No task and no file exist yet.
    fn validate(&self, source: &Source) -> impl Future<Output = Result<()>> + Send {
        let _ = source;
        async { Ok(()) }
    }

    /// For a [reference](Kind::reference): 64 hex digits of SHA-256 over the manifest and all it points to.
    ///
    /// At creation `db` is the caller's transaction, so it sees input that is not committed yet.
    fn fingerprint(&self, db: &mut PgConnection, reference: &str) -> impl Future<Output = Result<String>> + Send {
        let _ = (db, reference);
        async { Err(Error::abort(message!(no_fingerprint))) }
    }

    /// For a reference: a cheap value that changes whenever the input does, such as a version number.
    ///
    /// It is compared before each batch. The default is the fingerprint, which makes a large input slow.
    fn stamp(&self, db: &mut PgConnection, reference: &str) -> impl Future<Output = Result<String>> + Send {
        self.fingerprint(db, reference)
    }

    /// Writes the file that gives the owner each item's verdict. By default there is none.
    fn report(&self, source: &Source, report: &mut Report) -> impl Future<Output = Result<()>> + Send {
        let _ = (source, report);
        async { Ok(()) }
    }

    /// Writes an empty xlsx workbook for users to fill in.
    fn blank(&self, source: &Source, path: &Path) -> impl Future<Output = Result<()>> + Send {
        let _ = (source, path);
        async { Err(Error::reject(message!(no_blank_workbook))) }
    }
}

/// A task that is one function of typed parameters, with a JSON result and perhaps a file.
///
/// No transaction is open while it runs. After a crash it runs again from the start, and only the attempt that
/// records the receipt publishes its result. On a cancel its future is dropped.
pub trait Handler: Send + Sync + 'static {
    /// The parameters. A creation whose parameters do not deserialize is refused.
    type Params: DeserializeOwned + Send;
    /// The task's `result`.
    type Output: Serialize + Send;

    /// The name, parameters and settings of this kind. Asked once, at registration.
    fn kind(&self) -> Kind;

    /// Does the work. An error fails the task, which can then be restarted.
    fn run(&self, params: Self::Params, run: &mut Run) -> impl Future<Output = Result<Self::Output>> + Send;

    /// Refuses a creation by this owner with [`Error::reject`](crate::Error::reject). By default everyone may.
    fn authorize(&self, owner: &Owner) -> impl Future<Output = Result<()>> + Send {
        let _ = owner;
        async { Ok(()) }
    }

    /// Refuses a creation whose parameters cannot work, with [`Error::reject`](crate::Error::reject).
    fn validate(&self, source: &Source) -> impl Future<Output = Result<()>> + Send {
        let _ = source;
        async { Ok(()) }
    }
}

/// One attempt of a [`Handler`].
pub struct Run {
    pub(crate) source: Source,
    pub(crate) context: Context,
    pub(crate) meter: Arc<Meter>,
    pub(crate) output: OutputFile,
    pub(crate) exit_status: Option<String>,
}

impl Run {
    /// The task that is running.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Values that are saved with the receipt. In a job, later steps see them.
    pub fn context(&mut self) -> &mut Context {
        &mut self.context
    }

    /// Says how far the work is. Cheap enough to call for every row.
    pub fn progress(&self, done: u64, total: Option<u64>) {
        self.meter.set(done, total);
    }

    /// Ends the task with one of its kind's [`exit_statuses`](Kind::exit_statuses), on which a job can branch.
    pub fn set_exit_status(&mut self, status: impl Into<String>) {
        self.exit_status = Some(status.into());
    }

    /// The path at which to write the result file, which the owner downloads under `name`.
    pub fn create_file(&mut self, name: impl Into<String>) -> PathBuf {
        self.output.create(name.into())
    }
}
