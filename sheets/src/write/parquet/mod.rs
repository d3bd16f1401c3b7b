//! Writes Parquet, one row group at a time.

mod kind;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use serde_json::value::RawValue;

use self::kind::{INT64_DIGITS, Leaf};
pub use self::kind::{Kind, MOST_DIGITS};
use super::{Destination, WriteError};
use crate::Cancellation;
use crate::read::ReadError;

/// A row group is held in memory until it has about so many bytes, with what each value adds to its text.
const GROUP_BYTES: usize = 64 << 20;
const VALUE_BYTES: usize = 48;

pub struct ParquetWriter {
    columns: Vec<(String, Kind)>,
    stage: Stage,
    rows: u64,
    cancellation: Cancellation,
}

enum Stage {
    /// Rows wait in a file until the sizes of all their numbers are known.
    Measuring {
        to: File,
        waiting: BufWriter<File>,
        sizes: Vec<Size>,
    },
    Writing {
        file: Box<SerializedFileWriter<File>>,
        leaves: Vec<Leaf>,
        bytes: usize,
    },
}

/// The most digits before and after the point, and whether some value is no plain number.
#[derive(Clone, Copy, Default)]
struct Size {
    whole: u32,
    scale: u32,
    is_odd: bool,
}

/// Takes a stored column's place, its kind, a value's definition and repetition levels, and its text.
type Sink<'a> = &'a mut dyn FnMut(usize, &Kind, (i16, i16), Option<&str>) -> Option<()>;

impl ParquetWriter {
    pub fn create(
        to: Destination,
        mut columns: Vec<(String, Kind)>,
        cancellation: Cancellation,
    ) -> Result<Self, WriteError> {
        let leaves: Vec<_> = columns.iter_mut().flat_map(|(_, kind)| kind.leaves()).collect();
        let stage = match leaves.contains(&&mut Kind::Number) {
            true => Stage::Measuring {
                to: to.file,
                waiting: BufWriter::new(tempfile::tempfile_in(&to.folder)?),
                sizes: vec![Size::default(); leaves.len()],
            },
            false => start(to.file, &columns)?,
        };
        Ok(Self { columns, stage, rows: 0, cancellation })
    }

    pub fn write(&mut self, row: &[Option<impl AsRef<str>>]) -> Result<(), WriteError> {
        self.rows += 1;
        let (row, mut first) = (row.iter().map(|value| value.as_ref().map(AsRef::as_ref)), 0);
        for ((name, kind), value) in self.columns.iter().zip(row.clone()) {
            let mut take =
                |leaf: usize, kind: &Kind, levels, text: Option<&str>| self.stage.take(leaf, kind, levels, text);
            shred(kind, value, first, Levels::default(), &mut take).ok_or_else(|| {
                let cause = if kind.is_nested() { message!(parquet_list_unfit) } else { message!(parquet_value_unfit) };
                WriteError::Unfit { row: self.rows, column: name.clone(), cause }
            })?;
            first += kind.leaf_count();
        }
        match &mut self.stage {
            Stage::Measuring { waiting, .. } => {
                serde_json::to_writer(&mut *waiting, &row.collect::<Vec<_>>()).map_err(io::Error::from)?;
                Ok(waiting.write_all(b"\n")?)
            }
            Stage::Writing { file, leaves, bytes } if *bytes >= GROUP_BYTES => {
                *bytes = 0;
                write_group(file, leaves)
            }
            Stage::Writing { .. } => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<(), WriteError> {
        match self.stage {
            Stage::Writing { mut file, mut leaves, bytes } => {
                if bytes > 0 {
                    write_group(&mut file, &mut leaves)?;
                }
                file.close().map(drop).map_err(failure)
            }
            Stage::Measuring { to, waiting, sizes } => {
                let leaves = self.columns.iter_mut().flat_map(|(_, kind)| kind.leaves());
                leaves
                    .zip(sizes)
                    .filter(|(kind, _)| **kind == Kind::Number)
                    .for_each(|(kind, size)| *kind = size.kind());
                let mut waiting = waiting.into_inner().map_err(io::IntoInnerError::into_error)?;
                waiting.rewind()?;
                let mut writer = Self { stage: start(to, &self.columns)?, rows: 0, ..self };
                for line in BufReader::new(waiting).lines() {
                    writer.cancellation.check().map_err(ReadError::from)?;
                    writer.write(&serde_json::from_str::<Vec<Option<String>>>(&line?).map_err(io::Error::from)?)?;
                }
                writer.finish()
            }
        }
    }
}

impl Stage {
    fn take(
        &mut self,
        leaf: usize,
        kind: &Kind,
        (definition, repetition): (i16, i16),
        text: Option<&str>,
    ) -> Option<()> {
        match self {
            Self::Measuring { sizes, .. } => {
                text.filter(|_| *kind == Kind::Number).into_iter().for_each(|text| sizes[leaf].add(text))
            }
            Self::Writing { leaves, bytes, .. } => {
                *bytes += VALUE_BYTES + text.map_or(0, str::len);
                leaves[leaf].push_levels(definition, repetition);
                text.map_or(Some(()), |text| leaves[leaf].push(kind, text))?;
            }
        }
        Some(())
    }
}

impl Size {
    fn add(&mut self, text: &str) {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        self.is_odd |= whole.is_empty() || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        (self.whole, self.scale) = (self.whole.max(whole.len() as u32), self.scale.max(fraction.len() as u32));
    }

    fn kind(self) -> Kind {
        match self {
            _ if self.is_odd || self.whole + self.scale > MOST_DIGITS => Kind::Text,
            Self { whole: 1..=INT64_DIGITS, scale: 0, .. } => Kind::Int64,
            Self { scale, .. } => Kind::Decimal { precision: MOST_DIGITS, scale },
        }
    }
}

/// Of a value: how many fields around it are there, which list it continues, and how many lists are around it.
#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
    lists: i16,
}

/// Splits a value over its stored columns, the first of which is `leaf`.
fn shred(kind: &Kind, value: Option<&str>, leaf: usize, at: Levels, sink: Sink<'_>) -> Option<()> {
    let absent = |definition, sink: Sink<'_>| {
        (leaf..leaf + kind.leaf_count()).try_for_each(|leaf| sink(leaf, kind, (definition, at.repetition), None))
    };
    let inner = |kind: &Kind, json: Option<&RawValue>, leaf, at, sink: Sink<'_>| match json
        .map_or("null", RawValue::get)
    {
        "null" => shred(kind, None, leaf, at, sink),
        json if *kind == Kind::Json || kind.is_nested() => shred(kind, Some(json), leaf, at, sink),
        json if json.starts_with('"') => shred(kind, Some(&serde_json::from_str::<String>(json).ok()?), leaf, at, sink),
        json => shred(kind, Some(json).filter(|json| !json.starts_with('[')).map(Some)?, leaf, at, sink),
    };
    match (kind, value) {
        (_, None) => absent(at.definition, sink),
        (Kind::List(element), Some(json)) => {
            let elements: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            let within = Levels { definition: at.definition + 2, lists: at.lists + 1, ..at };
            for (index, json) in elements.iter().enumerate() {
                inner(
                    element,
                    Some(json),
                    leaf,
                    Levels { repetition: if index == 0 { at.repetition } else { within.lists }, ..within },
                    sink,
                )?;
            }
            if elements.is_empty() { absent(at.definition + 1, sink) } else { Some(()) }
        }
        (Kind::Struct(fields), Some(json)) => {
            let (members, mut leaf): (HashMap<String, &RawValue>, _) = (serde_json::from_str(json).ok()?, leaf);
            for (name, field) in fields {
                inner(field, members.get(name).copied(), leaf, Levels { definition: at.definition + 1, ..at }, sink)?;
                leaf += field.leaf_count();
            }
            Some(())
        }
        (_, text) => sink(leaf, kind, (at.definition + 1, at.repetition), text),
    }
}

fn start(to: File, columns: &[(String, Kind)]) -> Result<Stage, WriteError> {
    let schema = Type::group_type_builder("schema")
        .with_fields(kind::fields(columns).map_err(failure)?)
        .build()
        .map_err(failure)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let file = SerializedFileWriter::new(to, schema.into(), properties.into()).map_err(failure)?;
    let leaves = (0..file.schema_descr().num_columns()).map(|_| Leaf::default()).collect();
    Ok(Stage::Writing { file: file.into(), leaves, bytes: 0 })
}

fn write_group(file: &mut SerializedFileWriter<File>, leaves: &mut [Leaf]) -> Result<(), WriteError> {
    let mut group = file.next_row_group().map_err(failure)?;
    for leaf in leaves {
        let Some(mut column) = group.next_column().map_err(failure)? else { break };
        std::mem::take(leaf).write(column.untyped()).and_then(|_| column.close()).map_err(failure)?;
    }
    group.close().map(drop).map_err(failure)
}

fn failure(error: ParquetError) -> WriteError {
    match error {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |cause: Box<io::Error>| *cause).into()
        }
        error => io::Error::other(error).into(),
    }
}
