//! Reads the rows on a blocking thread, and hands them over in parcels.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use waybill_api::{Items, Result, Source};
use waybill_sheets::Notice;
use waybill_sheets::ReadOptions;
use waybill_sheets::problem::{Fault, Field, Problem, shorten};
use waybill_sheets::read::Cell;
use waybill_sheets::rows::{Digest, FirstRows, RowReader, Value};
use waybill_tables::files::{self, CancelOnDrop, boundary};

use super::fill::{Misfit, fill};
use super::record::{Record, Refusal};
use super::reloads::Reloads;
use super::settings::Settings;

const PARCEL_ROWS: usize = 200;
const PARCEL_BYTES: usize = 1 << 20;
const MAX_KEY_CHARS: usize = 512;
const MOST_SHOWN: usize = 40;

/// The async side. The thread stops soon after it is dropped.
pub(in crate::parts) struct Records<T> {
    parcels: mpsc::Receiver<Vec<Record<T>>>,
    parcel: std::vec::IntoIter<Record<T>>,
    thread: JoinHandle<Result<(Vec<Notice>, Reloads)>>,
    source: Source,
    options: ReadOptions,
    header_set: String,
    _cancel: CancelOnDrop,
}

impl<T: Serialize + Send> Records<T> {
    /// The next row. At the end, `items` gets the file's warnings, and a question is an error.
    pub async fn next(&mut self, items: &mut Items<T>) -> Result<Option<Record<T>>> {
        loop {
            if let Some(record) = self.parcel.next() {
                return Ok(Some(record));
            }
            let Some(parcel) = self.parcels.recv().await else { break };
            self.parcel = parcel.into_iter();
        }
        items.note_header_set(self.header_set.clone());
        let (mut notices, reloads) = boundary(async { (&mut self.thread).await? }).await?;
        notices.extend(reloads.notices(&self.source, items));
        files::conclude(&self.source, items, notices, &self.options)?;
        Ok(None)
    }
}

pub(super) type Key<T> = dyn Fn(&T) -> String + Send + Sync;
pub(super) type Check<T> = dyn Fn(&T) -> Result<()> + Send + Sync;

pub(super) struct Scan<T> {
    pub source: Source,
    pub rows: RowReader,
    pub settings: Settings,
    pub key: Option<Arc<Key<T>>>,
    pub check: Option<Arc<Check<T>>>,
    pub reloads: Reloads,
}

impl<T: DeserializeOwned + Send + 'static> Scan<T> {
    pub fn start(self, cancel: CancelOnDrop) -> Records<T> {
        let ((out, parcels), header_set) = (mpsc::channel(4), self.rows.header_set());
        let (source, options) = (self.source.clone(), self.rows.input().options.clone());
        let thread = tokio::task::spawn_blocking(move || self.run(&out));
        Records { parcels, parcel: Vec::new().into_iter(), thread, source, options, header_set, _cancel: cancel }
    }

    fn run(mut self, out: &mpsc::Sender<Vec<Record<T>>>) -> Result<(Vec<Notice>, Reloads)> {
        let (mut parcel, mut bytes, mut keys) = (Vec::new(), 0, FirstRows::default());
        while self.rows.advance()? {
            if self.reloads.passes_over(&self.rows) {
                continue;
            }
            let no = self.rows.row().number() as i64;
            let (key, data) = (format!("{}:{no}", self.source.origin_id()), self.deserialize()?);
            let mut record = Record { no, key, name: self.name(), display: self.display(), data, refused_data: None };
            if let (Some(check), Ok(data)) = (&self.check, &record.data) {
                record.apply(check(data))?;
            }
            self.give_key(&mut record, &mut keys);
            parcel.push(record);
            bytes += self.rows.row().bytes();
            if parcel.len() == PARCEL_ROWS || bytes >= PARCEL_BYTES {
                let _ = out.blocking_send(std::mem::take(&mut parcel));
                bytes = 0;
            }
        }
        let _ = out.blocking_send(parcel);
        Ok((self.rows.finish(), self.reloads))
    }

    /// The row's filled cells, in the order of the struct's fields. Those of a malformed row may be another field's.
    fn cells(&self) -> impl Iterator<Item = (&Field, String)> {
        let columns = (0..self.settings.members.members.len()).filter(|_| self.rows.row().fault().is_none());
        let cells = columns.map(|column| (self.rows.field(column), self.rows.cell(column).to_string()));
        cells.filter(|(_, text)| !text.is_empty())
    }

    /// The first value that is not sensitive.
    fn name(&self) -> Option<String> {
        self.cells().find(|(field, _)| !field.sensitive).map(|(_, text)| shorten(&text).to_string())
    }

    fn display(&self) -> String {
        let shown = self.cells().map(|(field, text)| format!("{}={}", shorten(&field.label), field.show(&text)));
        shown.take(MOST_SHOWN).collect::<Vec<_>>().join(", ")
    }

    fn deserialize(&mut self) -> Result<Result<T, Refusal>> {
        let (rows, members, language) = (&mut self.rows, &self.settings.members, files::language(&self.source));
        if let Some(fault) = rows.row().fault() {
            let problems = vec![waybill_api::Problem::new(fault.code())];
            return Ok(Err(Refusal::new(fault.message(language), problems)));
        }
        let (mut values, mut problems) = (Vec::with_capacity(members.members.len()), Vec::new());
        for (column, member) in members.members.iter().enumerate() {
            let mut text = String::new();
            let value = match rows.read(column, &mut text)? {
                Value::Text => member.shape.value(text, rows.cell(column), self.settings.zone.as_ref()),
                Value::Fault(fault) => Err(fault),
                Value::Empty if member.required => Err(Fault::Required),
                Value::Empty => continue,
            };
            match value {
                Ok(value) => values.push((member.name, value)),
                Err(fault) => {
                    problems.push(Problem::cell(rows.field(column), rows.cell(column).to_string().trim(), fault))
                }
            }
        }
        if !problems.is_empty() {
            return Ok(Err(Refusal::of(&problems, language)));
        }
        let invalid = waybill_api::Problem::new("invalid_value");
        Ok(Err(match fill(values) {
            Ok(data) => return Ok(Ok(data)),
            Err(Misfit::Missing(name)) if let Some(column) = members.position(name) => {
                rows.place(column).ok_or_else(|| rows.lacking(&[column]))?;
                Refusal::of(&[Problem::cell(rows.field(column), "", Fault::Required)], language)
            }
            Err(Misfit::Value { field, reason }) if let Some(column) = members.position(field) => {
                let message = objection(rows.field(column), rows.cell(column), &reason);
                Refusal::new(message, vec![invalid.field(field)])
            }
            Err(misfit) => Refusal::new(misfit.to_string(), vec![invalid]),
        }))
    }

    fn give_key(&self, record: &mut Record<T>, keys: &mut FirstRows) {
        let (Some(key), Ok(data)) = (&self.key, &record.data) else { return };
        let key = key(data);
        let digest = Digest::of(&key, 0);
        let fault = match (key.chars().count(), keys.get(digest)) {
            (0, _) => Fault::Required,
            (length, _) if length > MAX_KEY_CHARS => Fault::TooLong { max: MAX_KEY_CHARS, length },
            _ if key.contains('\0') => Fault::NulCharacter,
            (_, Some(first_row)) => Fault::KeyRepeated { first_row: first_row.into() },
            (_, None) => {
                keys.claim(digest, u32::try_from(record.no).unwrap_or(u32::MAX));
                (record.key, record.name) = (key, None);
                return;
            }
        };
        let message = Problem::cell(&Field::new("key"), &key, fault.clone()).message(files::language(&self.source));
        record.refuse(Refusal::new(message, vec![waybill_api::Problem::new(fault.code())]));
    }
}

/// A type's own reason may quote the value, so a sensitive field gives none.
fn objection(field: &Field, cell: Cell<'_>, reason: &str) -> String {
    let reason: String = if field.sensitive { "invalid".into() } else { reason.chars().take(300).collect() };
    format!("{} {}: {reason}", shorten(&field.label), field.show(&cell.to_string()))
}
