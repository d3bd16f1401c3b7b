//! One stored column, a batch of records at a time.

use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::schema::types::ColumnDescPtr;

use super::guard::{contained, damaged};
use super::scalar::{Meaning, Stored};
use crate::read::Result;

pub(super) struct Leaf {
    reader: ColumnReader,
    pub meaning: Meaning,
    /// The definition level of a value that is there.
    defined: i16,
    /// Only the one of its type is used.
    values: Values,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    levels: usize,
    level: usize,
    value: usize,
}

#[derive(Default)]
struct Values {
    bools: Vec<bool>,
    int32: Vec<i32>,
    int64: Vec<i64>,
    int96: Vec<Int96>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    bytes: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
}

impl Leaf {
    pub fn new(column: ColumnDescPtr, pages: Box<dyn PageReader>) -> Self {
        let (meaning, defined) = (Meaning::of(&column), column.max_def_level());
        let (values, definitions, repetitions) = Default::default();
        Self {
            reader: get_column_reader(column, pages),
            meaning,
            defined,
            values,
            definitions,
            repetitions,
            levels: 0,
            level: 0,
            value: 0,
        }
    }

    /// Replaces the batch with the next so many records.
    pub fn load(&mut self, count: usize) -> Result<()> {
        if self.level < self.levels {
            return Err(damaged(message!(parquet_uneven_columns)));
        }
        self.values = Values::default();
        self.definitions.clear();
        self.repetitions.clear();
        let (definitions, repetitions, values) =
            (Some(&mut self.definitions), Some(&mut self.repetitions), &mut self.values);
        let (records, _, levels) = contained(|| match &mut self.reader {
            ColumnReader::BoolColumnReader(it) => it.read_records(count, definitions, repetitions, &mut values.bools),
            ColumnReader::Int32ColumnReader(it) => it.read_records(count, definitions, repetitions, &mut values.int32),
            ColumnReader::Int64ColumnReader(it) => it.read_records(count, definitions, repetitions, &mut values.int64),
            ColumnReader::Int96ColumnReader(it) => it.read_records(count, definitions, repetitions, &mut values.int96),
            ColumnReader::FloatColumnReader(it) => it.read_records(count, definitions, repetitions, &mut values.floats),
            ColumnReader::DoubleColumnReader(it) => {
                it.read_records(count, definitions, repetitions, &mut values.doubles)
            }
            ColumnReader::ByteArrayColumnReader(it) => {
                it.read_records(count, definitions, repetitions, &mut values.bytes)
            }
            ColumnReader::FixedLenByteArrayColumnReader(it) => {
                it.read_records(count, definitions, repetitions, &mut values.fixed)
            }
        })?;
        (self.levels, self.level, self.value) = (levels, 0, 0);
        if records == count { Ok(()) } else { Err(damaged(message!(parquet_short_column))) }
    }

    /// How many of the optional and repeated fields around the next value are there.
    #[inline]
    pub fn definition(&self) -> i16 {
        self.definitions.get(self.level).copied().unwrap_or(self.defined)
    }

    /// Which of the repeated fields around the next value it continues. 0 starts a record.
    pub fn repetition(&self) -> i16 {
        self.repetitions.get(self.level).copied().unwrap_or(0)
    }

    /// Moves past the next value, which is `None` if it is not there.
    #[inline]
    pub fn take(&mut self) -> Result<Option<Stored<'_>>> {
        if self.level == self.levels {
            return Err(damaged(message!(parquet_uneven_columns)));
        }
        let is_there = self.definition() == self.defined;
        self.level += 1;
        if !is_there {
            return Ok(None);
        }
        let (at, values) = (self.value, &self.values);
        self.value += 1;
        let stored = match self.reader {
            ColumnReader::BoolColumnReader(_) => values.bools.get(at).copied().map(Stored::Bool),
            ColumnReader::Int32ColumnReader(_) => values.int32.get(at).copied().map(Stored::Int32),
            ColumnReader::Int64ColumnReader(_) => values.int64.get(at).copied().map(Stored::Int64),
            ColumnReader::Int96ColumnReader(_) => values.int96.get(at).map(|value| Stored::Int96(value.data())),
            ColumnReader::FloatColumnReader(_) => values.floats.get(at).copied().map(Stored::Float),
            ColumnReader::DoubleColumnReader(_) => values.doubles.get(at).copied().map(Stored::Double),
            ColumnReader::ByteArrayColumnReader(_) => values.bytes.get(at).map(|value| Stored::Bytes(value.data())),
            ColumnReader::FixedLenByteArrayColumnReader(_) => {
                values.fixed.get(at).map(|value| Stored::Bytes(value.data()))
            }
        };
        stored.map(Some).ok_or_else(|| damaged(message!(parquet_lacks_values)))
    }
}
