//! Edits that are kept on the server until a retry takes them, so that every tab and device of their owner has them.

use std::collections::BTreeMap;

use async_recursion::async_recursion as boxed;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use waybill_api::{Owner, Params, TaskId};
use waybill_ledger::{KeptEdit, MarkedItem, Record, Subject};

use super::Service;
use super::revision::{Edit, MOST_VALUE_BYTES, ROOM, limited_list, limited_object};
use crate::error::{Result, ServiceError};

const MOST_HEADER_BYTES: usize = 2000;

/// What is kept for a task's file.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct KeptEdits {
    /// Changes whenever the rest does.
    pub version: String,
    /// New values for cells.
    pub edits: Vec<Edit>,
    /// The numbers of rows to leave out.
    pub omit: Vec<i64>,
    /// Reading options to change.
    #[schema(value_type = Object)]
    pub reading: Params,
    /// Edits that no retry takes, since their rows have been written meanwhile.
    pub late: Vec<Edit>,
    /// The versions of all that a retry takes.
    #[serde(skip)]
    pub(super) entries: Vec<i64>,
}

/// A change to what is kept. Whatever it does not name stays.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EditChanges {
    /// New values for cells.
    #[serde(deserialize_with = "limited_list")]
    edits: Vec<Edit>,
    /// Cells that get the file's value back.
    #[serde(deserialize_with = "limited_list")]
    revert: Vec<Cell>,
    /// The numbers of rows to leave out.
    #[serde(deserialize_with = "limited_list")]
    omit: Vec<i64>,
    /// The numbers of rows that are no longer left out.
    #[serde(deserialize_with = "limited_list")]
    include: Vec<i64>,
    /// All the reading options to change, in place of those that are kept.
    #[schema(value_type = Object)]
    #[serde(deserialize_with = "some_limited_object")]
    reading: Option<Params>,
}

/// A cell of a file.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Cell {
    /// The row's number.
    item_no: i64,
    /// The cell's header, or its column's letter.
    header: String,
}

/// The version of what is kept, around a change. If `before` is not the one that a client knows, it has missed another.
#[derive(Debug, Serialize, ToSchema)]
pub struct Versions {
    /// Before the change.
    before: String,
    /// After it.
    after: String,
}

fn some_limited_object<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Params>, D::Error> {
    limited_object(input).map(Some)
}

impl Service {
    /// `None` if it still has the `known` version.
    #[boxed]
    pub async fn kept_edits<'a>(
        &'a self,
        id: TaskId,
        owner: &'a Owner,
        known: Option<&'a str>,
    ) -> Result<Option<KeptEdits>> {
        let task = self.newest_of_file(id, owner).await?;
        let version = self.engine.ledger.kept_edits_version(&task).await?;
        match known == Some(&version) {
            true => Ok(None),
            false => Ok(Some(KeptEdits { version, ..self.kept_for(&task).await? })),
        }
    }

    #[boxed]
    pub async fn keep_edits<'a>(&'a self, id: TaskId, owner: &'a Owner, changes: EditChanges) -> Result<Versions> {
        let task = self.newest_of_file(id, owner).await?;
        self.view_of(&task)?;
        let [before, after] = self.engine.ledger.keep_edits(&task, &changes.into_entries()?, ROOM).await?;
        Ok(Versions { before, after })
    }

    /// The task that has taken over from this one, which must read the same file.
    pub(super) async fn newest_of_file(&self, id: TaskId, owner: &Owner) -> Result<Record> {
        let task = self.owned(id, owner).await?;
        let (ledger, file) = (&self.engine.ledger, task.file_id());
        let newest = ledger.newest(task).await?;
        // A retry of release 0.1.0 names no first task, and has the same bytes.
        if newest.file_id() != file && newest.input_fingerprint != ledger.record(id).await?.input_fingerprint {
            return Err(ServiceError::wrong_state(message!(taken_over_with_file, newest_id = newest.id, id)));
        }
        Ok(newest)
    }

    pub(super) async fn kept_for(&self, task: &Record) -> Result<KeptEdits> {
        let (ledger, mut kept) = (&self.engine.ledger, KeptEdits::default());
        let entries = ledger.kept_edits(task).await?;
        if entries.is_empty() {
            return Ok(kept);
        }
        let unwritten = ledger.numbers(task, |item: &MarkedItem| !item.is_written()).await?;
        let is_open = |row: i64| task.total.is_none() || unwritten.contains(row);
        let may_reread = ledger.is_untouched(task).await?;
        for KeptEdit { subject, value, version } in entries {
            match subject {
                Subject::Cell(item_no, header) if !is_open(item_no) => {
                    kept.late.push(Edit { item_no, header, value: Some(value) });
                    continue;
                }
                Subject::Cell(item_no, header) => kept.edits.push(Edit { item_no, header, value: Some(value) }),
                Subject::Omission(row) => kept.omit.extend(is_open(row).then_some(row)),
                Subject::Reading if may_reread => kept.reading = serde_json::from_str(&value).unwrap_or_default(),
                Subject::Reading => {}
            }
            kept.entries.push(version);
        }
        Ok(kept)
    }
}

impl EditChanges {
    fn into_entries(self) -> Result<BTreeMap<Subject, Option<String>>> {
        let reverted = self.revert.into_iter().map(|Cell { item_no, header }| (Subject::Cell(item_no, header), None));
        let edit = |Edit { item_no, header, value }| (Subject::Cell(item_no, header), Some(value.unwrap_or_default()));
        let included = self.include.into_iter().map(|row| (Subject::Omission(row), None));
        let omitted = self.omit.into_iter().map(|row| (Subject::Omission(row), Some(String::new())));
        let reading = self
            .reading
            .map(|it| (Subject::Reading, (!it.is_empty()).then(|| serde_json::Value::from(it).to_string())));
        let entries: BTreeMap<_, _> =
            reverted.chain(self.edits.into_iter().map(edit)).chain(included).chain(omitted).chain(reading).collect();
        for (subject, value) in &entries {
            let mistake = match subject {
                Subject::Cell(..=0, _) | Subject::Omission(..=0) => message!(rows_start_at_one),
                Subject::Cell(_, header) if !(1..=MOST_HEADER_BYTES).contains(&header.len()) => {
                    message!(edit_header_length)
                }
                _ if value.as_ref().is_some_and(|value| value.len() > MOST_VALUE_BYTES) => message!(edit_too_large),
                _ => continue,
            };
            return Err(ServiceError::invalid(mistake));
        }
        Ok(entries)
    }
}
