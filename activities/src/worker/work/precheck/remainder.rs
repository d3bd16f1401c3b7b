//! Which items of its input a retry takes: those that the tasks before it left unwritten.

use std::collections::{HashMap, HashSet};

use waybill_api::engine::RawItem;
use waybill_api::{InputMode, Link};
use waybill_ledger::{Ledger, MarkedItem, Record};
use waybill_messages::Diagnostic;
use waybill_sheets::Numbers;
use xxhash_rust::xxh3::xxh3_128;

use crate::failure::{WorkError, WorkResult};

pub(super) struct Remainder {
    input: InputMode,
    /// `None` takes all, since no task before it has decided.
    left: Option<Ids>,
    /// What a sibling has written meanwhile.
    written: Ids,
    /// Where several items share a name: the numbers of those that are written.
    namesakes: HashSet<(u128, i64)>,
    omitted: Numbers,
    /// How many of those it has taken.
    left_out: u64,
}

/// Items by number where the input cannot change, and else by name.
#[derive(Default)]
struct Ids {
    numbers: Numbers,
    names: HashMap<u128, u32>,
}

impl Remainder {
    /// `None` for a task that is no retry.
    pub async fn of(ledger: &Ledger, task: &Record) -> WorkResult<Option<Self>> {
        if task.link != Some(Link::Retry) {
            return Ok(None);
        }
        let mut remainder = Self {
            input: task.input_mode,
            left: None,
            written: Ids::default(),
            namesakes: HashSet::new(),
            omitted: ledger.edits(task.id).await?.unwrap_or_default().omitted,
            left_out: 0,
        };
        if task.starts_over {
            return Ok(Some(remainder));
        }
        let base = ledger
            .base_of(task)
            .await?
            .ok_or_else(|| WorkError::fault(Diagnostic::new("input_missing", message!(retried_task_purged))))?;
        // A retry that was made before retries superseded their tasks must leave the pending items to its task.
        let takes_pending = base.superseded_by.is_some();
        if base.decided_at.is_some() || !takes_pending {
            let is_left = |item: &MarkedItem| if takes_pending { !item.is_written() } else { item.has_failed() };
            let mut left = Ids::default();
            left.add(ledger, &base, is_left).await?;
            if !left.names.is_empty() {
                each_item(ledger, &base, |item, name| {
                    let namesake = name.filter(|name| item.is_written() && left.names.contains_key(name));
                    remainder.namesakes.extend(namesake.map(|name| (name, item.no)));
                })
                .await?;
            }
            remainder.left = Some(left);
        }
        for sibling in ledger.successors(&[base.id]).await?.iter().filter(|sibling| sibling.succeeded > 0) {
            remainder.written.add(ledger, sibling, MarkedItem::is_written).await?;
        }
        Ok(Some(remainder))
    }

    /// Ask once for each item of the input, in order. One that its owner omits is left out, and so gets a receipt.
    pub fn takes(&mut self, item: &mut RawItem) -> bool {
        let name = name(self.input, &item.key, item.notes().location.as_deref());
        let is_left = !name.is_some_and(|name| self.namesakes.contains(&(name, item.no)))
            && self.left.as_mut().is_none_or(|left| left.take(item.no, name))
            && !self.written.take(item.no, name);
        // With another header row, the number may be that of an item which is no row of the file.
        if is_left && (item.notes().location.is_none() || self.left.is_some()) && self.omitted.contains(item.no) {
            item.leave_out();
            self.left_out += 1;
        }
        is_left
    }

    /// Says how many of the items that were left it does not write.
    pub fn warning(&self) -> Option<Diagnostic> {
        if let count @ 1.. = self.left_out {
            return Some(Diagnostic::new("rows_left_out", message!(rows_left_out, count)));
        }
        let gone: u64 = self.left.as_ref()?.names.values().map(|count| u64::from(*count)).sum();
        (gone > 0).then(|| Diagnostic::new("items_gone", message!(items_gone, gone)))
    }
}

impl Ids {
    async fn add(&mut self, ledger: &Ledger, task: &Record, wanted: impl Fn(&MarkedItem) -> bool + Sync) -> WorkResult {
        if name(task.input_mode, "", None).is_none() {
            self.numbers.add_all(ledger.numbers(task, &wanted).await?);
            return Ok(());
        }
        let note = |item: &MarkedItem, name: Option<u128>| {
            name.into_iter().filter(|_| wanted(item)).for_each(|name| *self.names.entry(name).or_default() += 1);
        };
        each_item(ledger, task, note).await
    }

    fn take(&mut self, no: i64, name: Option<u128>) -> bool {
        match name {
            Some(name) => self.names.get_mut(&name).filter(|count| **count > 0).map(|count| *count -= 1).is_some(),
            None => self.numbers.contains(no),
        }
    }
}

/// What finds an item again where its number does not: a query's key, or the row that an undo takes back.
fn name(input: InputMode, key: &str, location: Option<&str>) -> Option<u128> {
    match input {
        InputMode::File | InputMode::Reference => None,
        InputMode::Receipts => Some(xxh3_128(location.unwrap_or(key).as_bytes())),
        _ => Some(xxh3_128(key.as_bytes())),
    }
}

async fn each_item(ledger: &Ledger, task: &Record, mut note: impl FnMut(&MarkedItem, Option<u128>)) -> WorkResult {
    let with_name = |item: &MarkedItem| {
        note(item, item.names.as_ref().and_then(|(key, location)| name(task.input_mode, key, location.as_deref())));
    };
    Ok(ledger.each_item(task, true, with_name).await?)
}
