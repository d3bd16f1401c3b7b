//! The local copies of a remote store's files.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;
use waybill_ledger::LocalFile;

const KEEP_UNUSED: Duration = Duration::from_secs(30);

pub(super) type CachedFile = Arc<OnceCell<LocalFile>>;

#[derive(Default)]
pub(crate) struct FileCache(Mutex<HashMap<String, (CachedFile, Instant)>>);

impl FileCache {
    pub(super) fn get(&self, key: &str) -> CachedFile {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let file = files.entry(key.to_owned()).or_insert_with(|| (CachedFile::default(), Instant::now())).0.clone();
        drop(files);
        // A process that runs no worker has no pulse to do this.
        self.drop_unused();
        file
    }

    pub(crate) fn drop_unused(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(|_, (file, used)| {
            if Arc::strong_count(file) > 1 {
                *used = Instant::now();
            }
            used.elapsed() < KEEP_UNUSED
        });
    }
}
