use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use serde::Serialize;
use tokio::sync::mpsc;
use waybill_messages::{Diagnostic, Message};

use crate::{Change, ChildPreview, Error, FailureGroup, Outcome, Problem, Result};

/// The code on the receipt of an item that its owner has left out.
const LEFT_OUT: &str = "left_out";
const PARCEL_ITEMS: usize = 100;
const PARCEL_BYTES: usize = 4 << 20;
const PROBLEM_BYTES: usize = 128;
/// The longest key of an item.
pub const MAX_KEY_CHARS: usize = 512;
const MAX_WARNINGS: usize = 50;
pub(super) const MAX_CHANGES: usize = 20;

/// One of an item's problems, in words of its own.
#[derive(Clone, Debug)]
pub struct Cause {
    pub problem: Problem,
    /// With no value of the item in it.
    pub message: String,
    pub value: Option<String>,
}

/// An item without its data.
#[derive(Clone, Debug)]
pub struct RawItem {
    pub no: i64,
    /// Most are short, and so cost no allocation.
    pub key: CompactString,
    pub expected: Outcome,
    /// It is written after all items of a lower rank, and in one transaction with those of the same, unless that is 0.
    pub rank: u32,
    /// Whether it stands for something stored that the input lacks.
    pub is_missing: bool,
    /// Where its data is among the [payloads](Parcel::payloads) of its parcel.
    pub payload: Range<usize>,
    notes: Option<Box<Notes>>,
}

/// What most items of a large task lack.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub name: Option<String>,
    pub location: Option<String>,
    /// For a record of several rows: the first and the last of each run of them.
    pub rows: Vec<[i64; 2]>,
    pub display: Option<String>,
    /// Why it failed; `None` if it passed.
    pub message: Option<String>,
    pub problems: Vec<Problem>,
    pub causes: Vec<Cause>,
    /// For a failed item: a copy of its data, which listeners get after the parcel has gone.
    pub payload: Vec<u8>,
}

static NO_NOTES: Notes = Notes {
    name: None,
    location: None,
    rows: Vec::new(),
    display: None,
    message: None,
    problems: Vec::new(),
    causes: Vec::new(),
    payload: Vec::new(),
};

impl RawItem {
    #[inline]
    pub fn new(no: i64, key: impl Into<CompactString>, message: Option<String>) -> Self {
        let notes = message.is_some().then(|| Box::new(Notes { message, ..Notes::default() }));
        Self { no, key: key.into(), expected: Outcome::Inserted, rank: 0, is_missing: false, payload: 0..0, notes }
    }

    #[inline]
    pub fn notes(&self) -> &Notes {
        self.notes.as_deref().unwrap_or(&NO_NOTES)
    }

    #[inline]
    pub fn has_notes(&self) -> bool {
        self.notes.is_some()
    }

    pub fn notes_mut(&mut self) -> &mut Notes {
        self.notes.get_or_insert_default()
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.notes.as_ref().is_some_and(|notes| notes.message.is_some())
    }

    /// Makes it an item that passes, and counts as filtered. It has no data, so no processor is given it.
    pub fn leave_out(&mut self) {
        (self.payload, self.rank, self.expected) = (0..0, 0, Outcome::Filtered);
        let notes = self.notes_mut();
        (notes.message, notes.causes, notes.problems) = (None, Vec::new(), vec![Problem::new(LEFT_OUT)]);
    }

    /// About how much memory it takes.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.payload.len() + self.key.len() + self.notes.as_deref().map_or(0, Notes::bytes)
    }
}

impl Notes {
    fn bytes(&self) -> usize {
        let Self { name, location, rows, display, message, problems, causes, payload } = self;
        let texts = [name, location, display, message].into_iter().flatten();
        texts.map(String::len).sum::<usize>()
            + size_of_val(&rows[..])
            + (problems.len() + 2 * causes.len()) * PROBLEM_BYTES
            + payload.len()
    }
}

/// Consecutive items on their way to the ledger.
#[derive(Debug)]
pub struct Parcel {
    pub items: Vec<RawItem>,
    /// The items' data, as MessagePack.
    pub payloads: Vec<u8>,
    pub plan: Option<Arc<str>>,
    /// Whether the precheck has gone on after the stored items, instead of reporting them again.
    pub is_resumed: bool,
    /// The precheck needs so many of its file's first bytes no more.
    pub bytes_read: u64,
}

/// What a precheck found besides its items.
#[derive(Debug, Default)]
pub struct Findings {
    pub warnings: Vec<Diagnostic>,
    /// The engine adds them, since it knows which items are the task's.
    pub failure_groups: Vec<FailureGroup>,
    pub changes: Vec<Change>,
    pub children: Vec<ChildPreview>,
    pub ordered: bool,
    /// The rows that processing would create besides those of its items.
    pub created: i64,
    /// The [missing](RawItem::is_missing) items that would be removed, and the keys of the first. The engine counts them.
    pub missing: (i64, Vec<String>),
    /// Whether the items' outcomes say nothing of what processing would do.
    pub is_unforeseeable: bool,
    /// What an import tells the ledger besides.
    pub extensions: http::Extensions,
    /// The items that are expected to be left out. The engine counts them.
    pub filtered: i64,
}

/// Checks a precheck's items and passes them on in parcels.
pub struct Sink {
    parcels: mpsc::Sender<Parcel>,
    items: Vec<RawItem>,
    payloads: Vec<u8>,
    bytes: usize,
    last_no: i64,
    /// Remembered, so that a processor which ignores the error still fails its task.
    mistake: Option<Message>,
    /// The number and key of the last item that an earlier attempt stored.
    last_stored: Option<(i64, String)>,
    is_resumed: bool,
    pub(crate) plan: Option<Arc<str>>,
    pub(crate) bytes_read: u64,
    pub(crate) findings: Findings,
}

impl Sink {
    pub fn new() -> (Self, mpsc::Receiver<Parcel>) {
        let (parcels, receiver) = mpsc::channel(8);
        let (items, payloads, findings, mistake, last_stored, plan) = Default::default();
        let sink = Self {
            parcels,
            items,
            payloads,
            bytes: 0,
            last_no: 0,
            mistake,
            last_stored,
            is_resumed: false,
            plan,
            bytes_read: 0,
            findings,
        };
        (sink, receiver)
    }

    #[must_use]
    pub fn after(self, last_stored: Option<(i64, String)>) -> Self {
        Self { last_stored, ..self }
    }

    pub(crate) fn resume(&mut self) -> Option<(i64, String)> {
        let last = self.last_stored.clone()?;
        if !self.is_resumed && self.last_no > 0 {
            self.mistake.get_or_insert_with(|| message!(resumes_late));
        }
        (self.last_no, self.is_resumed) = (self.last_no.max(last.0), true);
        Some(last)
    }

    /// Adds an item to the parcel, and says whether that is then full.
    #[inline]
    pub(crate) fn add(&mut self, mut item: RawItem, data: Option<&impl Serialize>) -> Result<bool> {
        if let Some(data) = data {
            let start = self.payloads.len();
            let encoded = rmp_serde::encode::write_named(&mut self.payloads, data);
            encoded.map_err(|_| Error::abort(message!(item_unencodable, no = item.no)))?;
            item.payload = start..self.payloads.len();
            if item.has_failed() {
                item.notes_mut().payload = self.payloads[start..].to_vec();
            }
        }
        if self.mistake.is_none() && (item.no <= self.last_no || !is_fit_key(&item.key)) {
            self.mistake = Some(self.mistake_in(&item));
        }
        self.check()?;
        self.last_no = item.no;
        self.bytes += item.bytes();
        self.items.push(item);
        Ok(self.items.len() == PARCEL_ITEMS || self.bytes >= PARCEL_BYTES)
    }

    pub(crate) fn warn(&mut self, message: Diagnostic) {
        if self.findings.warnings.len() < MAX_WARNINGS && !self.findings.warnings.contains(&message) {
            self.findings.warnings.push(message);
        }
    }

    pub(crate) fn show_change(&mut self, change: Change) {
        if self.findings.changes.len() < MAX_CHANGES {
            self.findings.changes.push(change);
        }
    }

    pub(crate) async fn flush(&mut self) -> Result<()> {
        self.check()?;
        if self.items.is_empty() { Ok(()) } else { self.send().await }
    }

    pub(crate) async fn finish(mut self) -> Result<Findings> {
        self.check()?;
        self.send().await?;
        Ok(self.findings)
    }

    #[inline]
    fn check(&self) -> Result<()> {
        match &self.mistake {
            Some(mistake) => Err(Error::abort(message!(processor_mistake, mistake))),
            None if self.parcels.is_closed() => Err(stopped()),
            None => Ok(()),
        }
    }

    #[cold]
    fn mistake_in(&self, item: &RawItem) -> Message {
        match item.no {
            no if no < 1 => message!(item_not_positive, no),
            no if no <= self.last_no => message!(items_not_ascending, no, last_no = self.last_no),
            no if item.key.is_empty() => message!(item_without_key, no),
            no => message!(item_key_unfit, no, max_key_chars = MAX_KEY_CHARS),
        }
    }

    pub(crate) async fn send(&mut self) -> Result<()> {
        self.bytes = 0;
        let items = std::mem::replace(&mut self.items, Vec::with_capacity(PARCEL_ITEMS));
        let room = self.payloads.len() + self.payloads.len() / 8;
        let payloads = std::mem::replace(&mut self.payloads, Vec::with_capacity(room));
        let (plan, is_resumed, bytes_read) = (self.plan.clone(), self.is_resumed, self.bytes_read);
        self.parcels.send(Parcel { items, payloads, plan, is_resumed, bytes_read }).await.map_err(|_| stopped())
    }
}

/// Whether an item may have this key.
#[inline]
pub fn is_fit_key(key: &str) -> bool {
    let is_too_long = key.len() > MAX_KEY_CHARS && key.chars().count() > MAX_KEY_CHARS;
    !key.is_empty() && !is_too_long && !key.as_bytes().contains(&0)
}

fn stopped() -> Error {
    Error::abort(message!(task_stopped))
}
