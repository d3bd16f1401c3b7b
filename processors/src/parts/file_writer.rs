//! Items as lines of a file.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::Executor;
use tokio::task::spawn_blocking;
use waybill_api::{Batch, Done, Error, Kind, PgConnection, Result, Selected, Writer};
use waybill_sheets::read::needs_defusing;

use super::claim::Claim;
use super::fields::fields_of;

const CONTEXT_KEY: &str = "waybill.file_writer";

/// Writes each item's serialized fields as a line of `FOLDER/KIND-ID.csv` or `.jsonl`, where `ID` is the task's.
///
/// The file's length commits with each batch, and the next batch goes on from there, so a crash repeats no line. A
/// task that is cancelled or fails may leave the lines of one uncommitted batch at the end. Every worker must see
/// the same folder, and its file locks, by which a worker that wakes late is kept from the file.
#[derive(Clone, Debug)]
pub struct FileWriter {
    folder: PathBuf,
    csv: bool,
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
        Self { folder: folder.into(), csv: true }
    }

    /// Writes JSON Lines.
    pub fn jsonl(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), csv: false }
    }

    async fn append(
        &self,
        tx: &mut PgConnection,
        rows: Vec<Map<String, Value>>,
        batch: &mut Batch,
    ) -> Result<Vec<Done>> {
        // A job's steps share their context.
        let (kind, task) = (batch.source().kind(), batch.source().task_id());
        let key = format!("{CONTEXT_KEY}.{task}");
        let path = self.folder.join(format!("{kind}-{task}.{}", if self.csv { "csv" } else { "jsonl" }));
        let mut mark: Mark = batch.context().get(&key)?.unwrap_or_default();
        let lines = if self.csv { csv_lines(&rows, &mut mark.headers)? } else { json_lines(&rows)? };
        let from = mark.length;
        mark.length += lines.len() as u64;
        let unwritable = |cause: io::Error| {
            tracing::warn!(%cause, folder = %self.folder.display(), "cannot write a task's file");
            Error::retry(format!("the worker cannot write the file: {}", cause.kind()))
        };
        let claim = spawn_blocking(move || Claim::take(path, from)).await?.map_err(unwritable)?;
        // While the transaction lives, no other worker has these items.
        tx.execute("SELECT").await?;
        let claim = claim
            .ok_or_else(|| Error::abort("the output file has lost lines: every worker must see the same folder"))?;
        spawn_blocking(move || claim.write(&lines)).await?.map_err(unwritable)?;
        batch.context().set(key, mark)?;
        Ok(vec![Done::inserted(); rows.len()])
    }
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

    fn declare(&self, kind: Kind) -> Kind {
        kind.keeps_context()
    }
}

fn json_lines(rows: &[Map<String, Value>]) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for row in rows {
        serde_json::to_writer(&mut lines, row)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

fn csv_lines(rows: &[Map<String, Value>], headers: &mut Vec<String>) -> Result<Vec<u8>> {
    let defused = |text: &str| if needs_defusing(text.as_bytes()) { format!("'{text}") } else { text.to_owned() };
    let mut lines = csv::Writer::from_writer(Vec::new());
    for row in rows {
        if headers.is_empty() {
            headers.extend(row.keys().cloned());
            lines.write_record(headers.iter().map(|header| defused(header)))?;
        }
        if let Some(field) = row.keys().find(|field| !headers.contains(field)) {
            return Err(Error::reject(format!("the file has no column for the field {field:?}")));
        }
        lines.write_record(headers.iter().map(|header| match row.get(header) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => defused(text),
            Some(value) => value.to_string(),
        }))?;
    }
    Ok(lines.into_inner().map_err(|error| error.into_error())?)
}
