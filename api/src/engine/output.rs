//! What business code gives back while it runs: a file, an exit status, and its progress.

use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};

pub(crate) struct OutputFile {
    pub path: PathBuf,
    pub name: Option<String>,
}

impl OutputFile {
    pub(crate) fn create(&mut self, name: String) -> PathBuf {
        self.name = Some(name);
        self.path.clone()
    }
}

/// What business code has left for its task's ending.
pub struct Closing {
    /// The name of the file that it wrote.
    pub file_name: Option<String>,
    pub exit_status: Option<String>,
    /// A processor's.
    pub result: Option<serde_json::Value>,
}

/// A handler's progress.
#[derive(Debug, Default)]
pub struct Meter {
    done: AtomicI64,
    total: AtomicI64,
}

impl Meter {
    pub(crate) fn set(&self, done: u64, total: Option<u64>) {
        let signed = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        self.done.store(signed(done), Ordering::Relaxed);
        self.total.store(total.map_or(0, signed), Ordering::Relaxed);
    }

    pub fn read(&self) -> (i64, Option<i64>) {
        (self.done.load(Ordering::Relaxed), Some(self.total.load(Ordering::Relaxed)).filter(|total| *total > 0))
    }
}
