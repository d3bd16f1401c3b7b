use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::engine::{Meter, OutputFile};
use crate::{Context, Kind, Owner, Result, Source};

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
