//! Items as records of a file.

mod claim;
mod format;

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::Executor;
use tokio::task::spawn_blocking;
use waybill_api::{Batch, Done, Error, Kind, PgConnection, Result, Selected, Source, Summary, Writer};

use self::claim::Claim;
use self::format::Format;
use super::fields_of;

const CONTEXT_KEY: &str = "waybill.file_writer";

/// Writes each item's serialized fields as a record of `FOLDER/KIND-ID.csv`, `.jsonl`, `.json` or `.xml`, where `ID` is the
/// task's. Once every item has its receipt, a copy of the file is the task's result.
///
/// The file's length commits with each batch, and the next batch goes on from there, so a crash repeats no record. A
/// task that is cancelled or fails may leave the records of one uncommitted batch at the end. Every worker must see
/// the same folder, and its file locks, by which a worker that wakes late is kept from the file.
#[derive(Clone, Debug)]
pub struct FileWriter {
    folder: PathBuf,
    format: Format,
}

/// How far the file is committed.
#[derive(Default, Serialize, Deserialize)]
struct Mark {
    length: u64,
    headers: Vec<String>,
}

impl FileWriter {
    /// Writes CSV, under a header of the first item's fields. Text that a spreadsheet would run as a formula gets a
    /// `'` before it.
    pub fn csv(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), format: Format::Csv }
    }

    /// Writes JSON Lines.
    pub fn jsonl(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), format: Format::Jsonl }
    }

    /// Writes one JSON array.
    pub fn json(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), format: Format::Json }
    }

    /// Writes an element `record` for each item inside the element `root`, with a child for each field. A list repeats its
    /// element, and a null is left out.
    pub fn xml(folder: impl Into<PathBuf>, root: impl Into<String>, record: impl Into<String>) -> Self {
        let format = Format::Xml { root: root.into(), record: record.into() };
        Self { folder: folder.into(), format }
    }

    async fn append(
        &self,
        tx: &mut PgConnection,
        rows: Vec<Map<String, Value>>,
        batch: &mut Batch,
    ) -> Result<Vec<Done>> {
        let (key, path) = (context_key(batch.source()), self.folder.join(self.file_name(batch.source())));
        let mut mark: Mark = batch.context().get(&key)?.unwrap_or_default();
        let from = mark.length;
        let records = self.format.spell(&rows, from == 0, &mut mark.headers)?;
        mark.length += records.len() as u64;
        let claim = self.claim(path, from).await?;
        // While the transaction lives, no other worker has these items.
        tx.execute("SELECT").await?;
        self.close_with(claim, records).await?;
        batch.context().set(key, mark)?;
        Ok(vec![Done::inserted(); rows.len()])
    }

    /// Cuts off what a batch that was rolled back has left, and publishes the file.
    async fn publish(&self, summary: &mut Summary) -> Result<()> {
        let name = self.file_name(summary.source());
        let path = self.folder.join(&name);
        let mark: Mark = summary.context().get(&context_key(summary.source()))?.unwrap_or_default();
        let rest = if mark.length == 0 { self.format.opening()?.into_bytes() } else { Vec::new() };
        self.close_with(self.claim(path.clone(), mark.length).await?, rest).await?;
        tokio::fs::copy(path, summary.create_file(name)).await?;
        Ok(())
    }

    fn file_name(&self, source: &Source) -> String {
        format!("{}-{}.{}", source.kind(), source.task_id(), self.format.extension())
    }

    async fn claim(&self, path: PathBuf, from: u64) -> Result<Option<Claim>> {
        spawn_blocking(move || Claim::take(path, from)).await?.map_err(|cause| self.unwritable(&cause))
    }

    async fn close_with(&self, claim: Option<Claim>, mut records: Vec<u8>) -> Result<()> {
        let claim = claim.ok_or_else(|| Error::abort(message!(output_lost_lines)))?;
        records.extend(self.format.closing().bytes());
        spawn_blocking(move || claim.write(&records)).await?.map_err(|cause| self.unwritable(&cause))
    }

    fn unwritable(&self, cause: &io::Error) -> Error {
        tracing::warn!(%cause, folder = %self.folder.display(), "cannot write a task's file");
        Error::retry(message!(cannot_write_file, kind = cause.kind()))
    }
}

/// A job's steps share their context.
fn context_key(source: &Source) -> String {
    format!("{CONTEXT_KEY}.{}", source.task_id())
}

impl<T: Serialize> Writer<T> for FileWriter {
    fn write(
        &self,
        tx: &mut PgConnection,
        items: Vec<Selected<T>>,
        batch: &mut Batch,
    ) -> impl Future<Output = Result<Vec<Done>>> + Send {
        let rows = items.iter().map(|item| fields_of(&item.data)).collect::<Result<Vec<_>>>();
        async move { self.append(tx, rows?, batch).await }
    }

    fn summarize(&self, summary: &mut Summary) -> impl Future<Output = Result<()>> + Send {
        self.publish(summary)
    }

    fn declare(&self, kind: Kind) -> Kind {
        kind.keeps_context()
    }
}
