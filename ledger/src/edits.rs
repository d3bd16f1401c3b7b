//! Owners' edits, sent or not. They belong to the file, so every tab and every retry has them.

use std::collections::BTreeMap;

use async_recursion::async_recursion as boxed;
use serde_json::Value;
use sqlx::PgConnection;
use sqlx::types::Json;
use waybill_api::TaskId;
use waybill_sheets::Edits;

use crate::{Error, Ledger, Record, Result, record};

/// What an entry changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// The reading options, as a JSON object.
    Reading,
    /// The row with this number is left out.
    Omission(i64),
    /// A row's cell under this header.
    Cell(i64, String),
}

#[derive(Clone, Debug)]
pub struct KeptEdit {
    pub subject: Subject,
    pub value: String,
    /// Another one for each value that an entry is given.
    pub version: i64,
}

/// How much a file's entries may come to.
#[derive(Clone, Copy)]
pub struct Room {
    pub entries: usize,
    pub bytes: usize,
}

impl Subject {
    fn key(&self) -> (i64, &[u8]) {
        match self {
            Self::Reading => (0, b""),
            Self::Omission(row) => (*row, b""),
            Self::Cell(row, header) => (*row, header.as_bytes()),
        }
    }
}

impl Record {
    /// The first task that read this one's file.
    pub fn file_id(&self) -> TaskId {
        self.origin_id.unwrap_or(self.id)
    }
}

/// Takes away the entries that a new task has got, unless they have been changed since.
pub(crate) async fn consume(tx: &mut PgConnection, file: TaskId, versions: &[i64]) -> Result<()> {
    // No join: statistics that are older than the entries would make it a nested loop. Planned with its values, the array is hashed.
    let sql = "DELETE FROM waybill.sys_kept_edit WHERE file_id = $1 AND version = ANY ($2)";
    sqlx::query(sql).persistent(false).bind(file).bind(versions).execute(tx).await?;
    Ok(())
}

/// The entries' version, their number and their bytes.
async fn measure(db: &mut PgConnection, file: TaskId) -> Result<(String, i64, i64)> {
    let sql = "SELECT count(*) || '.' || coalesce(sum(version), 0), count(*), coalesce(sum(length(header) + length(value)), 0)
               FROM waybill.sys_kept_edit WHERE file_id = $1";
    Ok(sqlx::query_as(sql).bind(file).fetch_one(db).await?)
}

/// Among a precheck's findings: a digest that files share if one mapping fits them all.
#[derive(Clone)]
pub struct HeaderSet(pub String);

impl Ledger {
    /// Changes whenever the file's entries do.
    pub async fn kept_edits_version(&self, task: &Record) -> Result<String> {
        Ok(measure(&mut *self.db().await?, task.file_id()).await?.0)
    }

    #[boxed]
    pub async fn kept_edits(&self, task: &Record) -> Result<Vec<KeptEdit>> {
        let sql = "SELECT item_no, header, value, version FROM waybill.sys_kept_edit WHERE file_id = $1 ORDER BY 1, 2";
        let rows = sqlx::query_as(sql).bind(task.file_id()).fetch_all(&mut *self.db().await?).await?;
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let entry = |(row, header, value, version): (i64, Vec<u8>, Vec<u8>, i64)| {
            let subject = match row {
                0 => Subject::Reading,
                _ if header.is_empty() => Subject::Omission(row),
                _ => Subject::Cell(row, text(header)),
            };
            KeptEdit { subject, value: text(value), version }
        };
        Ok(rows.into_iter().map(entry).collect())
    }

    /// Sets entries and takes others away. Returns the versions before and after.
    #[boxed]
    pub async fn keep_edits(
        &self,
        task: &Record,

        changes: &BTreeMap<Subject, Option<String>>,
        room: Room,
    ) -> Result<[String; 2]> {
        let (mut tx, file) = (self.begin().await?, task.file_id());
        if record::lock(&mut *tx, file).await?.input_deleted_at.is_some() {
            return Err(Error::WrongState(message!(task_file_expired, task_id = task.id)));
        }
        let (before, ..) = measure(&mut tx, file).await?;
        let (rows, headers): (Vec<i64>, Vec<&[u8]>) = changes.keys().map(Subject::key).unzip();
        let values: Vec<Option<&[u8]>> = changes.values().map(|value| value.as_deref().map(str::as_bytes)).collect();
        // Entries are emptied and then deleted, since a join with them may be planned as a nested loop.
        let sql = "INSERT INTO waybill.sys_kept_edit SELECT $1, * FROM unnest($2::bigint[], $3::bytea[], $4::bytea[])
                   ON CONFLICT (file_id, item_no, header) DO UPDATE SET value = excluded.value, version = DEFAULT";
        sqlx::query(sql).bind(file).bind(rows).bind(headers).bind(values).execute(&mut *tx).await?;
        let emptied = "DELETE FROM waybill.sys_kept_edit WHERE file_id = $1 AND value IS NULL";
        sqlx::query(emptied).bind(file).execute(&mut *tx).await?;
        let (after, entries, bytes) = measure(&mut tx, file).await?;
        if entries > room.entries as i64 || bytes > room.bytes as i64 {
            return Err(Error::TooManyEdits);
        }
        tx.commit().await?;
        Ok([before, after])
    }

    #[boxed]
    pub async fn edits(&self, task: TaskId) -> Result<Option<Edits>> {
        let query = sqlx::query_scalar("SELECT edits FROM waybill.sys_edit WHERE task_id = $1").bind(task);
        let json: Option<Vec<u8>> = query.fetch_optional(&mut *self.db().await?).await?;
        let edits = json.map(|json| serde_json::from_slice(&json)).transpose();
        Ok(edits.map_err(|error| sqlx::Error::Decode(error.into()))?)
    }

    /// The mapping of the latest task like this one whose rows, from a file with these headers, still stand.
    pub async fn accepted_mapping(&self, like: &Record, header_set: &str) -> Result<Option<(TaskId, Value)>> {
        let sql = "SELECT id, params -> 'headers' FROM waybill.sys_task
                   WHERE created_by = $1 AND header_set = $2 AND params ? 'headers'
                     AND kind = $3 AND scope = $4 AND target IS NOT DISTINCT FROM $5 AND succeeded > 0
                     AND waybill.undone(id) = 0
                   ORDER BY id DESC LIMIT 1";
        let (owner, scope, target) = self.escaped((like.created_by.clone(), like.scope.clone(), like.target.clone()));
        let query = sqlx::query_as(sql).bind(owner).bind(header_set).bind(&like.kind).bind(Json(scope)).bind(target);
        let found: Option<(TaskId, Value)> = self.restored(query.fetch_optional(&mut *self.db().await?).await?);
        // A form, and a Rust import, give it as text.
        let parsed = |headers: Value| headers.as_str().and_then(|json| json.parse().ok()).unwrap_or(headers);
        Ok(found.map(|(task, headers)| (task, parsed(headers))))
    }
}

pub(crate) async fn insert(tx: &mut PgConnection, task: TaskId, edits: &Edits) -> Result<()> {
    let json = serde_json::to_vec(edits).map_err(|error| sqlx::Error::Encode(error.into()))?;
    sqlx::query("INSERT INTO waybill.sys_edit VALUES ($1, $2)").bind(task).bind(json).execute(tx).await?;
    Ok(())
}
