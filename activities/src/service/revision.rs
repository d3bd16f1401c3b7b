//! Retries and corrections: new tasks that go on with a final one, perhaps with edits or other reading options.

use std::collections::BTreeSet;

use async_recursion::async_recursion as boxed;
use serde::de::{self, DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;
use waybill_api::{Action, Hold, InputMode, Link, Owner, Params, Status, TaskId};
use waybill_imports::view::Header;
use waybill_ledger::{Ending, Error as LedgerError, MarkedItem, NewTask, Record, Room, clip};
use waybill_sheets::Edits;

use super::{Created, Service};
use crate::engine::correct;
use crate::error::{Result, ServiceError};

pub(super) const MOST_VALUE_BYTES: usize = 64 << 10;
/// For all the edits of a file.
pub(super) const ROOM: Room = Room { entries: 500_000, bytes: 32 << 20 };

/// What a retry changes. The uploaded file stays as it is.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Revision {
    /// New values for cells of rows that are not written.
    #[serde(deserialize_with = "limited_list")]
    pub edits: Vec<Edit>,
    /// The numbers of rows to leave out.
    #[serde(deserialize_with = "limited_list")]
    pub omit: Vec<i64>,
    /// Reading options to change while no row is written, or codes to `accept` at any time. Null takes one away.
    #[schema(value_type = Object)]
    #[serde(deserialize_with = "limited_object")]
    pub reading: Params,
    /// Takes what is kept under `/edits` too. What this request gives goes before that.
    pub kept: bool,
    /// Leaves out the rows that a cancel or a fault has left pending, so that only failed rows are tried.
    pub only_failed: bool,
    /// Holds with a preview, though the first task did not.
    pub confirm: bool,
}

/// Parsed JSON takes many times the memory of its text, so it is measured first.
pub(super) fn limited_object<'de, D: Deserializer<'de>>(input: D) -> Result<Params, D::Error> {
    match Box::<RawValue>::deserialize(input)?.get() {
        text if text.len() > MOST_VALUE_BYTES => Err(de::Error::custom(message!(reading_too_large).english())),
        text => serde_json::from_str(text).map_err(de::Error::custom),
    }
}

pub(super) fn limited_list<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Vec<T>, D::Error> {
    let text = Box::<RawValue>::deserialize(input)?;
    // A list of nothing takes no memory.
    match serde_json::from_str::<Vec<IgnoredAny>>(text.get()).map_err(de::Error::custom)?.len() {
        length if length <= ROOM.entries => serde_json::from_str(text.get()).map_err(de::Error::custom),
        _ => Err(de::Error::custom(LedgerError::TooManyEdits)),
    }
}

/// A new value for one cell.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// The row's number.
    pub item_no: i64,
    /// The cell's header, or its column's letter.
    pub header: String,
    /// The text, as it would be typed into the file. Null empties the cell.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    pub value: Option<String>,
}

impl Revision {
    fn rows(&self) -> BTreeSet<i64> {
        self.edits.iter().map(|edit| edit.item_no).chain(self.omit.iter().copied()).collect()
    }

    fn changes_nothing(&self) -> bool {
        self.rows().is_empty() && self.reading.is_empty() && !self.only_failed && !self.confirm
    }

    fn digest(&self) -> String {
        hex::encode(&Sha256::digest(serde_json::to_vec(self).unwrap_or_default())[..16])
    }
}

impl Service {
    /// Retries the newest task of this one's chain. A repeat finds the task that the first request made.
    #[boxed]
    pub async fn revise<'a>(&'a self, id: TaskId, owner: &'a Owner, mut revision: Revision) -> Result<Created> {
        let task = self.owned(id, owner).await?;
        if task.is_job && revision.rows().is_empty() && !revision.reading.is_empty() {
            return self.answer_step(task, owner, &revision.reading).await;
        }
        let kept = if revision.kept { self.take_kept(id, owner, &mut revision).await? } else { Vec::new() };
        if revision.changes_nothing() {
            return self.retry(id, owner).await;
        }
        let revised = self.revise_newest(self.newest_of_file(id, owner).await?, id, owner, &revision, kept).await;
        // The same request at the same moment may have come first, and any refusal is then owed to that.
        if revised.is_err()
            && let Some(task) =
                made_by(&self.engine.ledger.newest(self.owned(id, owner).await?).await?, id, &revision.digest())
        {
            return Ok(task);
        }
        revised
    }

    /// Adds what is kept to the revision, and returns the versions of that.
    async fn take_kept(&self, id: TaskId, owner: &Owner, revision: &mut Revision) -> Result<Vec<i64>> {
        let mut task = self.newest_of_file(id, owner).await?;
        let mut kept = self.kept_for(&task).await?;
        kept.reading.append(&mut revision.reading);
        revision.reading = kept.reading;
        // Those are edits of the cells that were read before.
        if !self.reread(&mut task, &revision.reading).await? {
            revision.edits.splice(..0, kept.edits);
            revision.omit.extend(kept.omit);
        }
        Ok(kept.entries)
    }

    async fn revise_newest(
        &self,
        mut parent: Record,
        id: TaskId,
        owner: &Owner,
        revision: &Revision,
        kept: Vec<i64>,
    ) -> Result<Created> {
        let (ledger, digest) = (&self.engine.ledger, revision.digest());
        if let Some(task) = made_by(&parent, id, &digest) {
            return Ok(task);
        }
        parent.permit_edits()?;
        let mut task = self.engine.linked_task(&parent, Link::Retry, owner).await?;
        (task.instance_key, task.kept_edits) = (Some(format!("retry of task {} with {digest}", parent.id)), kept);
        task.starts_over = ledger.is_untouched(&parent).await?;
        if task.starts_over {
            task.options = parent.options.clone();
        } else if !waybill_sheets::without_accepted(&revision.reading).is_empty() {
            let message = message!(reading_is_fixed, parent_id = parent.id);
            return Err(ServiceError::wrong_state(message));
        }
        task.options.confirm |= revision.confirm;
        let mut edits = task.edits.take().unwrap_or_default();
        self.add_edits(&mut edits, &parent, revision).await?;
        if revision.only_failed {
            edits.omitted.add_all(ledger.numbers(&parent, MarkedItem::is_pending).await?);
        }
        if self.reread(&mut parent, &revision.reading).await? {
            if !revision.rows().is_empty() {
                return Err(ServiceError::invalid(message!(reading_moves_cells)));
            }
            edits = Edits::default();
        }
        (task.params, task.edits) = (parent.params.clone(), Some(edits).filter(|edits| *edits != Edits::default()));
        self.give_way(&parent).await?;
        self.admit_linked(task).await
    }

    async fn add_edits(&self, edits: &mut Edits, task: &Record, revision: &Revision) -> Result<()> {
        let rows = revision.rows();
        let Some(last) = rows.last().copied() else { return Ok(()) };
        self.check_unwritten(task, rows).await?;
        // What a sync removes comes after the file's own rows.
        let mut found = self.cells(task, vec![last]).await?;
        if found.rows.is_empty() {
            return Err(ServiceError::invalid(message!(item_is_no_row, last)));
        }
        // A value under no header may lie beyond those that are known so far.
        let strays = revision.edits.iter().filter(|edit| edit.value.as_ref().is_none_or(String::is_empty));
        let strays: BTreeSet<i64> =
            strays.filter(|edit| place(&found.headers, &edit.header, "").is_err()).map(|edit| edit.item_no).collect();
        if !strays.is_empty() {
            found = self.cells(task, strays.into_iter().collect()).await?;
        }
        for Edit { item_no, header, value } in &revision.edits {
            let value = value.clone().unwrap_or_default();
            if value.len() > MOST_VALUE_BYTES {
                return Err(ServiceError::invalid(message!(row_edit_too_large, item_no)));
            }
            edits.cells.entry(*item_no).or_default().insert(place(&found.headers, header, &value)?, value);
        }
        edits.omitted.extend(revision.omit.iter().copied());
        let values = || edits.cells.values().flat_map(|row| row.values());
        let entries = values().count() + edits.omitted.ranges().len();
        if entries > ROOM.entries || values().map(String::len).sum::<usize>() > ROOM.bytes {
            return Err(LedgerError::TooManyEdits.into());
        }
        Ok(())
    }

    async fn check_unwritten(&self, task: &Record, rows: BTreeSet<i64>) -> Result<()> {
        let unwritten = self.engine.ledger.numbers(task, |item| !item.is_written()).await?;
        let Some(row) = rows.into_iter().find(|row| !unwritten.contains(*row)) else { return Ok(()) };
        Err(ServiceError::invalid(
            match self.engine.ledger.numbers(task, MarkedItem::is_written).await?.contains(row) {
                true => message!(row_is_written, row),
                false => message!(no_such_row, task_id = task.id, row),
            },
        ))
    }
}

/// The newest task of a chain, if a request with this digest made it after the task `id`.
fn made_by(newest: &Record, id: TaskId, digest: &str) -> Option<Created> {
    let is_it = newest.id != id && newest.instance_key.as_ref().is_some_and(|key| key.ends_with(digest));
    is_it.then(|| Created { task: newest.task.clone(), existing: true })
}

/// The place of the column that an edit names. One that is not imported can only be emptied, if it has no header.
fn place(headers: &[Header], name: &str, value: &str) -> Result<usize> {
    let imported = || headers.iter().enumerate().filter(|(_, header)| header.column.is_some());
    let named = imported().find(|(_, it)| it.header == name).or_else(|| imported().find(|(_, it)| it.text == name));
    let is_open = |header: &Header| header.column.is_some() || (header.text.is_empty() && value.is_empty());
    let lettered = headers.iter().position(|header| header.letter == name && is_open(header));
    let lettered = lettered.filter(|_| headers.iter().all(|header| header.text != name));
    named.map(|(place, _)| place).or(lettered).ok_or_else(|| {
        let names: Vec<&str> = imported().map(|(_, header)| header.header.as_str()).collect();
        ServiceError::invalid(message!(header_not_imported, name = quoted(&clip(name, 64)), names = quoted(&names)))
    })
}

impl Service {
    /// A task of the items that this one did not write, prechecked afresh.
    #[boxed]
    pub async fn retry(&self, id: TaskId, owner: &Owner) -> Result<Created> {
        let parent = self.owned(id, owner).await?;
        parent.permit(Action::Retry)?;
        match parent.superseded_by {
            Some(successor) => self.repeat(self.engine.ledger.record(successor).await?, owner).await,
            None => self.follow(parent, owner).await,
        }
    }

    /// A repeat of an action finds the task that the first one made. If that has stopped short, its chain goes on.
    pub(super) async fn repeat(&self, mut task: Record, owner: &Owner) -> Result<Created> {
        while let Some(successor) = task.superseded_by.filter(|_| task.is_failed_or_cancelled()) {
            task = self.engine.ledger.record(successor).await?;
        }
        if !task.is_failed_or_cancelled() {
            return Ok(Created { task: task.task, existing: true });
        } else if task.status == Status::Failed && task.processed > 0 && Some(task.failed) == task.total {
            task.permit(Action::Retry)?;
            return self.follow(task, owner).await;
        }
        self.restart_chain(task, owner, None).await
    }

    async fn follow(&self, parent: Record, owner: &Owner) -> Result<Created> {
        match parent.is_job {
            true => self.retry_undo_job(&parent, owner).await,
            false => self.admit_linked(self.engine.linked_task(&parent, Link::Retry, owner).await?).await,
        }
    }

    /// Each task keeps its file for a time of its own, so it gets a copy.
    #[boxed]
    pub(super) async fn admit_linked(&self, mut task: NewTask) -> Result<Created> {
        if let Some(key) = task.source_key.as_ref().filter(|_| task.input_mode == InputMode::File) {
            let parent = task.parent_id.unwrap_or_default();
            let missing = || ServiceError::wrong_state(message!(parent_file_missing, parent));
            task.source_key = Some(self.engine.store.copy_upload(key).await?.ok_or_else(missing)?);
        }
        self.admit(&task).await
    }

    /// Makes a task or a job whose submission corrects another the next of that one's chain.
    #[boxed]
    pub(super) async fn join_chain(&self, task: &mut NewTask) -> Result<()> {
        let Some(id) = task.parent_id.take() else { return Ok(()) };
        let (ledger, mut owner) = (&self.engine.ledger, Owner::new(&task.created_by));
        owner.scope.clone_from(&task.scope);
        let earlier = ledger.newest(self.owned(id, &owner).await?).await?;
        if (&earlier.kind, &earlier.target, &earlier.scope) != (&task.kind, &task.target, &task.scope) {
            return Err(ServiceError::invalid(message!(correction_unlike, id)));
        }
        // A repeat finds the first request's task by its key.
        if let Some(key) = &task.instance_key
            && ledger.instance(&owner, &task.kind, key).await?.is_some()
        {
            return Ok(());
        }
        earlier.permit_correction()?;
        correct(task, &earlier);
        self.give_way(&earlier).await
    }

    /// Cancels a task that awaits confirmation, since another is about to take over from it.
    pub(super) async fn give_way(&self, task: &Record) -> Result<()> {
        if task.hold.is_none() {
            return Ok(());
        }
        let before = self.engine.ledger.cancel_unconfirmed(task.id).await?;
        if before.hold != Some(Hold::Confirmation) && before.confirmed_at.is_some() {
            return Err(ServiceError::wrong_state(message!(just_confirmed, task_id = task.id)));
        }
        self.engine.finish(task.execution_id(), Ending::AsMarked).await?;
        self.engine.wake(task).await;
        Ok(())
    }
}
