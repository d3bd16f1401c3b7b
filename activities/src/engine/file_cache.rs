//! Files fetched from the store, kept a little while so that each slice of a task does not fetch its own.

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
        files.entry(key.to_owned()).or_insert_with(|| (CachedFile::default(), Instant::now())).0.clone()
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
