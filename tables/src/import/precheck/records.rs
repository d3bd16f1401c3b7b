//! Gathers the rows of a file that have one key into a record. All of it blocks.
//!
//! A first reading finds the *strays*, which stand apart from their record's first rows, and puts them on disk. So memory
//! grows only with the number of records, as it does with any file's keys.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use waybill_api::Result;
use waybill_imports::Row as _;
use waybill_sheets::Numbers;
use waybill_sheets::problem::{Fault, Reason};
use waybill_sheets::read::RowFault;
use waybill_sheets::rows::{Digest, DigestMap, FirstRows, RowReader};

use super::row::Row;
use super::speller::Speller;
use crate::import::children::{self, RECORD_BYTES, RECORD_ROWS};
use crate::import::line;
use crate::import::plan::Plan;

/// What a record has besides its parent's line.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::import) struct Members {
    /// The numbers of all its rows.
    pub rows: Numbers,
    /// For each child, its rows, unless the file says nothing of them.
    pub children: Vec<Option<Vec<Row>>>,
    /// Whether the write would change any of those.
    pub changes_children: bool,
    /// Whether it would change those alone.
    pub keeps_parent: bool,
    /// For each child, how many of its stored rows would be deleted.
    pub surplus: Vec<i64>,
    /// For a single row of the file: the fields of the parent's line whose cells have anything.
    filled: Vec<usize>,
    bytes: usize,
}

/// Reads a row of the file as a record of its own.
pub(super) struct Splitter {
    pub parent: Speller,
    /// `None` for a child of which the file has no column.
    pub children: Vec<Option<Speller>>,
    /// The rows that an earlier task has written. They are a record apart, whose key stays claimed.
    pub written: Numbers,
}

/// The record that a row belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Belonging {
    Key(Digest),
    /// Its cells may have shifted, so the key may be another column's value.
    Doubtful(Digest),
    Unknown,
    /// It is no row of data.
    None,
}

pub(super) struct Records {
    /// The first row with each key.
    first_rows: FirstRows,
    strays: Strays,
    /// The records next to a row that may be theirs, each with that row.
    doubted: DigestMap<i64>,
    ahead: Option<(Belonging, Row)>,
}

impl Records {
    /// `reader` is one of its own, at the file's start.
    pub fn survey(splitter: &Splitter, mut reader: RowReader) -> Result<Self> {
        let (first_rows, doubted) = Default::default();
        let mut records = Self { first_rows, strays: Strays::new()?, doubted, ahead: None };
        // The key of the run at hand if that is its record's first, the last key, and a row that may be the next one's.
        let (mut run, mut last, mut lost) = (None, None, None::<(i64, Option<Digest>, Option<Digest>)>);
        while reader.advance()? {
            let (no, belonging) = (reader.row().number().cast_signed(), splitter.belonging(&mut reader)?);
            let key = belonging.key();
            match belonging {
                Belonging::Key(key) => records.doubt(lost.take().filter(|(_, own, _)| *own != Some(key)), Some(key)),
                Belonging::Doubtful(_) | Belonging::Unknown if key.is_none() || key != last => {
                    lost = Some(lost.map_or((no, key, last), |(first, _, before)| (first, None, before)));
                }
                _ => {}
            }
            match key.filter(|key| run != Some(*key)) {
                Some(key) if records.first_rows.get(key).is_some() => {
                    records.strays.push(key, &splitter.split(&mut reader)?)?;
                    run = None;
                }
                Some(key) => {
                    records.first_rows.claim(key, u32::try_from(no).unwrap_or(u32::MAX));
                    run = Some(key);
                }
                None => run = key,
            }
            last = if let Belonging::Key(key) = belonging { Some(key) } else { last };
        }
        records.doubt(lost, None);
        Ok(records)
    }

    /// The next record, by its first row.
    pub fn next(&mut self, splitter: &Splitter, reader: &mut RowReader) -> Result<Option<Row>> {
        let read = |reader: &mut RowReader| -> Result<_> {
            Ok(if reader.advance()? { Some((splitter.belonging(reader)?, splitter.split(reader)?)) } else { None })
        };
        let (key, mut record) = loop {
            let Some((belonging, row)) = self.ahead.take().map_or_else(|| read(reader), |ahead| Ok(Some(ahead)))?
            else {
                return Ok(None);
            };
            match belonging.key() {
                None => return Ok(Some(row)),
                Some(key) if self.first_rows.get(key) == Some(row.number()) => break (key, row),
                Some(_) => {}
            }
        };
        let plan = &splitter.parent.plan;
        self.ahead = loop {
            match read(reader)? {
                Some((belonging, row)) if belonging.key() == Some(key) => absorb(&mut record, row, plan),
                other => break other,
            }
        };
        for offset in self.strays.offsets(key)? {
            absorb(&mut record, self.strays.read(offset)?, plan);
        }
        if let Some(row) = self.doubted.get(&key) {
            record.fail(plan, &[], Fault::MaybeIncomplete { row: *row });
        }
        Ok(Some(record))
    }

    /// Notes the records on both sides of a row that was lost.
    fn doubt(&mut self, lost: Option<(i64, Option<Digest>, Option<Digest>)>, after: Option<Digest>) {
        if let Some((row, _, before)) = lost {
            [before, after].into_iter().flatten().for_each(|key| _ = self.doubted.entry(key).or_insert(row));
        }
    }
}

impl Belonging {
    fn key(self) -> Option<Digest> {
        if let Self::Key(key) | Self::Doubtful(key) = self { Some(key) } else { None }
    }
}

impl Splitter {
    pub fn split(&self, reader: &mut RowReader) -> Result<Row> {
        let mut row = self.parent.read_row(reader, None)?;
        let mut members = Members { filled: self.parent.filled(reader), ..Members::default() };
        members.rows.extend([row.no]);
        for speller in &self.children {
            let speller = speller.as_ref().filter(|speller| reader.holds_data() && !speller.is_absent(reader));
            members.children.push(speller.map(|speller| speller.read_rows(reader)).transpose()?);
        }
        members.bytes = members.children.iter().flatten().flatten().map(|row| size_of::<Row>() + row.bytes()).sum();
        *row.members = members;
        Ok(row)
    }

    fn belonging(&self, reader: &mut RowReader) -> Result<Belonging> {
        let fault = reader.row().fault().cloned();
        if fault.as_ref().is_some_and(|fault| !fault.may_shift_cells() && *fault != RowFault::Shifted) {
            return Ok(Belonging::None);
        }
        let Some(key) = self.parent.read_key(reader)? else { return Ok(Belonging::Unknown) };
        let key = Digest::of(&key, self.written.contains(reader.row().number().cast_signed()).into());
        let is_sure = fault.is_none_or(|fault| fault != RowFault::Broken && self.parent.key_comes_first());
        Ok(if is_sure { Belonging::Key(key) } else { Belonging::Doubtful(key) })
    }
}

impl Members {
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

/// Adds a later row to its record.
fn absorb(record: &mut Row, mut row: Row, plan: &Plan) {
    let members = std::mem::take(&mut *row.members);
    let was_too_large = is_too_large(&record.members);
    record.members.rows.extend([row.no]);
    if was_too_large {
        return;
    }
    record.take_own_fault(&mut row);
    for field in members.filled.iter().filter(|_| row.is_in_shape() && record.is_in_shape()).collect::<Vec<_>>() {
        let (column, text) = plan.field_of(*field);
        let shown = |row: &Row| column.and_then(|column| row.typed(column)).map(str::to_owned);
        if line::field(&row.line, *field) != line::field(&record.line, *field) || shown(&row) != shown(record) {
            let value = shown(&row).or_else(|| line::value(&row.line, *field).text().map(Into::into));
            record.fail_in(
                row.no,
                Reason::cell(text, &value.unwrap_or_default(), Fault::Disagrees { first_row: record.no }),
            );
        }
    }
    record.take_scope_faults(&row);
    for (own, more) in record.members.children.iter_mut().zip(members.children) {
        more.into_iter().for_each(|more| own.get_or_insert_default().extend(more));
    }
    record.members.bytes += members.bytes;
    if is_too_large(&record.members) {
        record.members.children.fill_with(|| None);
        record.fail(plan, &[], children::too_large());
    }
}

fn is_too_large(members: &Members) -> bool {
    members.bytes > RECORD_BYTES
        || members.rows.ranges().len() > RECORD_ROWS
        || members.rows.count() > RECORD_ROWS as i64
}

/// Rows on disk. Each follows its length and the offset of its record's stray before it.
struct Strays {
    file: BufWriter<File>,
    length: u64,
    last: DigestMap<u64>,
}

impl Strays {
    const FIRST: u64 = u64::MAX;

    fn new() -> Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), length: 0, last: DigestMap::default() })
    }

    fn push(&mut self, key: Digest, row: &Row) -> Result<()> {
        let (bytes, before) = (serde_json::to_vec(row)?, self.last.insert(key, self.length).unwrap_or(Self::FIRST));
        let entry = [&before.to_le_bytes()[..], &(bytes.len() as u64).to_le_bytes(), &bytes].concat();
        self.length += entry.len() as u64;
        Ok(self.file.write_all(&entry)?)
    }

    /// In the file's order.
    fn offsets(&mut self, key: Digest) -> Result<Vec<u64>> {
        let (mut offsets, mut next) = (Vec::new(), self.last.remove(&key));
        self.file.flush()?;
        while let Some(offset) = next {
            offsets.push(offset);
            next = Some(self.number(offset)?).filter(|before| *before != Self::FIRST);
        }
        offsets.reverse();
        Ok(offsets)
    }

    fn read(&self, offset: u64) -> Result<Row> {
        let mut bytes = vec![0; self.number(offset + 8)? as usize];
        self.file.get_ref().read_exact_at(&mut bytes, offset + 16)?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    fn number(&self, offset: u64) -> Result<u64> {
        let mut bytes = [0; 8];
        self.file.get_ref().read_exact_at(&mut bytes, offset)?;
        Ok(u64::from_le_bytes(bytes))
    }
}
