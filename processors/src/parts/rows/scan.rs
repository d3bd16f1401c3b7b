//! Reads the rows on a blocking thread, and hands them over in parcels.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use waybill_api::{Items, Result, Source};
use xxhash_rust::xxh3::xxh3_128;

use super::columns::{Columns, lacking, listed};
use super::fill::{Misfit, fill};
use super::record::{Record, Refusal};
use super::settings::Settings;
use super::{Check, Key};
use crate::problem::{Fault, Field, Problem, shorten};
use crate::read::{Cell, ReadError, Row};
use crate::values::{Ambiguity, Reading, settle};
use crate::write::undefuse;

const PARCEL_ROWS: usize = 200;
const PARCEL_BYTES: usize = 1 << 20;
const MAX_KEY_CHARS: usize = 512;

/// The async side. The thread stops soon after it is dropped.
pub(in crate::parts) struct Records<T> {
    parcels: mpsc::Receiver<Vec<Record<T>>>,
    parcel: std::vec::IntoIter<Record<T>>,
    warnings: JoinHandle<Result<Vec<String>>>,
}

impl<T: Serialize> Records<T> {
    /// The next row. At the end, `items` gets the file's warnings.
    pub async fn next(&mut self, items: &mut Items<T>) -> Result<Option<Record<T>>> {
        loop {
            if let Some(record) = self.parcel.next() {
                return Ok(Some(record));
            }
            let Some(parcel) = self.parcels.recv().await else { break };
            self.parcel = parcel.into_iter();
        }
        (&mut self.warnings).await??.into_iter().for_each(|warning| items.warn(warning));
        Ok(None)
    }
}

pub(super) struct Scan<T> {
    pub source: Source,
    pub path: PathBuf,
    pub settings: Settings,
    pub key: Option<Arc<Key<T>>>,
    pub check: Option<Arc<Check<T>>>,
}

impl<T: DeserializeOwned + Send + 'static> Scan<T> {
    pub fn start(self) -> Records<T> {
        let (out, parcels) = mpsc::channel(4);
        let warnings = tokio::task::spawn_blocking(move || self.run(&out));
        Records { parcels, parcel: Vec::new().into_iter(), warnings }
    }

    fn run(&self, out: &mpsc::Sender<Vec<Record<T>>>) -> Result<Vec<String>> {
        let mut sheet = self.settings.open(&self.path).map_err(ReadError::abort)?;
        let mut columns = Columns::find(sheet.headers(), &self.settings)?;
        let (mut row, mut parcel, mut bytes, mut keys) = (Row::default(), Vec::new(), 0, HashMap::new());
        while !out.is_closed() && sheet.read(&mut row).map_err(ReadError::abort)? {
            let no = row.number() as i64;
            let data = self.deserialize(&row, &mut columns, sheet.headers())?;
            let mut record = Record { no, key: format!("{}:{no}", self.source.task_id()), data };
            if let (Some(check), Ok(data)) = (&self.check, &record.data) {
                record.apply(check(data))?;
            }
            self.give_key(&mut record, &mut keys);
            parcel.push(record);
            bytes += row.bytes();
            if parcel.len() == PARCEL_ROWS || bytes >= PARCEL_BYTES {
                let _ = out.blocking_send(std::mem::take(&mut parcel));
                bytes = 0;
            }
        }
        let _ = out.blocking_send(parcel);

        let mut warnings = sheet.warnings().to_vec();
        if !columns.unknown.is_empty() {
            warnings.push(format!("these columns are unknown, and were not read: {:?}", listed(&columns.unknown)));
        }
        for column in columns.filled.iter().filter(|column| column.reader.rounded() > 0) {
            let (label, count) = (shorten(&column.field.label), column.reader.rounded());
            warnings.push(format!("column {label}: {count} computed values were rounded to whole numbers"));
        }
        Ok(warnings)
    }

    fn deserialize(&self, row: &Row, columns: &mut Columns, headers: &[String]) -> Result<Result<T, Refusal>> {
        let language = self.source.language();
        if let Some(fault) = row.fault() {
            return Ok(Err(Refusal { message: fault.message(language), problems: vec![fault.problem()] }));
        }
        let (mut values, mut problems) = (Vec::with_capacity(columns.filled.len()), Vec::new());
        for column in &mut columns.filled {
            let cell = row.cell(column.position);
            let cell = if columns.is_result { undefuse(cell) } else { cell };
            match column.read(cell) {
                Ok(value) => values.push((column.name, value)),
                Err(Reading::Fault(fault)) => problems.push(Problem::cell(&column.field, &cell.to_string(), fault)),
                Err(Reading::Unsettled) => {
                    self.survey(columns)?;
                    return self.deserialize(row, columns, headers);
                }
                Err(_) if column.required => problems.push(Problem::cell(&column.field, "", Fault::Required)),
                Err(_) => {}
            }
        }
        if !problems.is_empty() {
            return Ok(Err(Refusal::of(&problems, language)));
        }
        let invalid = waybill_api::Problem::new("invalid_value");
        Ok(Err(match fill(values) {
            Ok(data) => return Ok(Ok(data)),
            Err(Misfit::Missing(name)) => {
                let schema = &self.settings.schema;
                let column = schema.find(name).and_then(|index| columns.get(schema.members[index].name));
                let column = column.ok_or_else(|| lacking(&[name], headers))?;
                Refusal::of(&[Problem::cell(&column.field, "", Fault::Required)], language)
            }
            Err(Misfit::Value { field, reason }) => {
                let column = columns.get(field).ok_or_else(|| lacking(&[field], headers))?;
                let message = objection(&column.field, row.cell(column.position), &reason);
                Refusal { message, problems: vec![invalid.field(field)] }
            }
            Err(misfit) => Refusal { message: misfit.to_string(), problems: vec![invalid] },
        }))
    }

    /// Settles, for each whole column, what its cells alone leave open.
    fn survey(&self, columns: &mut Columns) -> Result<()> {
        let (mut sheet, mut row) = (self.settings.open(&self.path).map_err(ReadError::abort)?, Row::default());
        while sheet.read(&mut row).map_err(ReadError::abort)? {
            for column in columns.filled.iter_mut().filter(|_| row.fault().is_none()) {
                column.reader.survey(row.number(), row.cell(column.position));
            }
        }
        settle(columns.filled.iter_mut().map(|column| (&column.field, &mut column.reader))).map_err(Ambiguity::abort)
    }

    /// `keys` holds the first row of each key, by its hash.
    fn give_key(&self, record: &mut Record<T>, keys: &mut HashMap<u128, i64>) {
        let (Some(key), Ok(data)) = (&self.key, &record.data) else { return };
        let key = key(data);
        let fault = match key.chars().count() {
            0 => Fault::Required,
            length if length > MAX_KEY_CHARS => Fault::TooLong { max: MAX_KEY_CHARS, length },
            _ if key.contains('\0') => Fault::NulCharacter,
            _ => match keys.entry(xxh3_128(key.as_bytes())) {
                Entry::Occupied(first) => Fault::KeyRepeated { first_row: *first.get() },
                Entry::Vacant(place) => {
                    place.insert(record.no);
                    record.key = key;
                    return;
                }
            },
        };
        let message = Problem::cell(&Field::new("key"), &key, fault.clone()).message(self.source.language());
        record.data = Err(Refusal { message, problems: vec![waybill_api::Problem::new(fault.code())] });
    }
}

/// A type's own reason may quote the value, so a sensitive field gives none.
fn objection(field: &Field, cell: Cell<'_>, reason: &str) -> String {
    let reason: String = if field.sensitive { "invalid".into() } else { reason.chars().take(300).collect() };
    format!("{} {}: {reason}", shorten(&field.label), field.show(&cell.to_string()))
}
