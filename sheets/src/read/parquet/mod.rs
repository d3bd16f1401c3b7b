//! Parquet. A few pages of one row group are in memory at a time.

mod guard;
mod leaf;
mod nesting;
mod scalar;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parquet::file::metadata::ParquetStatisticsPolicy;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::serialized_reader::ReadOptionsBuilder;

use self::guard::{Budgeted, contained, damaged};
use self::leaf::Leaf;
use self::nesting::{Assembly, Node};
use self::scalar::{Meaning, Stored};
use super::error::excerpt;
use super::header::text_of;
use super::keyed::{Keys, Nested};
use super::rules::Rules;
use super::{Cell, IsColumn, Mark, ReadError, Result, Row, RowFault, Rows, json};
use crate::values::ColumnType;

const BATCH_ROWS: u64 = 1024;
const BATCH_BYTES: u64 = 4 << 20;

pub(super) struct Parquet {
    file: SerializedFileReader<File>,
    rules: Rules,
    /// Each top-level field, with the first of its columns.
    fields: Vec<(Node, usize)>,
    keys: Keys,
    nested: Nested,
    leaves: Vec<Leaf>,
    budget: Arc<AtomicU64>,
    next_group: usize,
    /// The rows of the group that are not loaded yet, how many are loaded at once, and how many of those are left.
    unloaded: u64,
    batch: u64,
    loaded: u64,
    number: u64,
    json: String,
    scratch: String,
}

impl Parquet {
    /// Gives each header with its type too.
    pub fn open(path: &Path, rules: &Rules, is_column: IsColumn) -> Result<(Self, Vec<(String, ColumnType)>)> {
        let mut file = File::open(path).map_err(ReadError::Io)?;
        let schema = guard::schema(&mut file, rules)?;
        let options = ReadOptionsBuilder::new().with_parquet_schema(schema.clone());
        let options = options.with_column_stats_policy(ParquetStatisticsPolicy::SkipAll).build();
        let file = contained(|| SerializedFileReader::new_with_options(file, options))?;
        let rows = file.metadata().row_groups().iter().map(|group| group.num_rows().cast_unsigned());
        rules.check_rows(rows.fold(0, u64::saturating_add))?;

        let (mut fields, mut keys, mut nested, mut types, mut leaf) =
            (Vec::new(), Keys::default(), Nested::default(), Vec::new(), 0);
        for field in schema.root_schema().get_fields() {
            let (node, first) = (Node::new(field, (0, 0), &mut leaf), keys.names.len());
            let outline = node.outline().to_string();
            nested.explore(&node.name, &outline, is_column);
            nested.flatten(&node.name, Cell::Json(&outline), &mut |key, _| keys.add(key, rules))?;
            let column = node.is_scalar().then(|| schema.column(node.leaves.start));
            types.resize(
                keys.names.len(),
                column.map_or(ColumnType::Json, |it| Meaning::of(&it).column_type(it.physical_type())),
            );
            fields.push((node, first));
        }
        let columns = keys.names.iter().map(|key| text_of(Cell::Text(key))).zip(types).collect();
        let (leaves, budget, json, scratch) = Default::default();
        let rules = rules.clone();
        Ok((
            Self {
                file,
                rules,
                fields,
                keys,
                nested,
                leaves,
                budget,
                next_group: 0,
                unloaded: 0,
                batch: 0,
                loaded: 0,
                number: 0,
                json,
                scratch,
            },
            columns,
        ))
    }

    /// Says whether there are more rows.
    fn load(&mut self) -> Result<bool> {
        while self.unloaded == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(false);
            }
            self.open_group()?;
        }
        let most = self.rules.limits.shared_strings_bytes;
        self.budget.store(most, Ordering::Relaxed);
        self.loaded = self.unloaded.min(self.batch);
        self.unloaded -= self.loaded;
        match self.leaves.iter_mut().try_for_each(|leaf| leaf.load(self.loaded as usize)) {
            Err(_) if self.budget.load(Ordering::Relaxed) == 0 => {
                Err(ReadError::limit("shared_strings_bytes", message!(parquet_pages_too_large, most)))
            }
            loaded => loaded.map(|()| true),
        }
    }

    fn open_group(&mut self) -> Result<()> {
        self.leaves.clear();
        let group = contained(|| self.file.get_row_group(self.next_group))?;
        let columns = self.file.metadata().file_metadata().schema_descr().columns();
        if group.num_columns() != columns.len() {
            return Err(damaged(message!(parquet_lacks_columns)));
        }
        for (place, column) in columns.iter().enumerate() {
            let (pages, left) = (contained(|| group.get_column_page_reader(place))?, self.budget.clone());
            let value_bytes = if column.max_rep_level() > 0 { 16 } else { 0 };
            self.leaves.push(Leaf::new(column.clone(), Box::new(Budgeted { pages, left, value_bytes })));
        }
        self.unloaded = group.metadata().num_rows().cast_unsigned();
        let row_bytes = group.metadata().total_byte_size().cast_unsigned() / self.unloaded.max(1);
        self.batch = (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS);
        self.next_group += 1;
        Ok(())
    }

    fn read_row(&mut self, row: &mut Row) -> Result<()> {
        let Self { rules, fields, keys, nested, leaves, json, scratch, .. } = self;
        for (node, column) in &*fields {
            let is_valid = if node.is_scalar() {
                put_scalar(row, *column, &mut leaves[node.leaves.start], rules, scratch)?
            } else {
                json.clear();
                let mut assembly = Assembly { leaves, rules, out: json, scratch, is_valid: true };
                assembly.field(node)?;
                let is_valid = assembly.is_valid;
                let cell = if json == "null" || !is_valid { Cell::Empty } else { Cell::Json(json) };
                let mut put = |key: &str, cell: Cell<'_>| match keys.find(key) {
                    _ if !nested.is_opened(&node.name) => rules.put(row, *column, cell),
                    column => column.map_or(Ok(()), |column| json::value::put(row, column, cell, rules)),
                };
                nested.flatten(&node.name, cell, &mut put)?.is_none() && is_valid
            };
            if !is_valid {
                let name = excerpt(&node.name);
                row.fault = Some(RowFault::Malformed(message!(parquet_invalid_value, name)));
            }
        }
        Ok(())
    }
}

/// Says whether the value is one of its type.
#[inline]
fn put_scalar(row: &mut Row, column: usize, leaf: &mut Leaf, rules: &Rules, scratch: &mut String) -> Result<bool> {
    let meaning = leaf.meaning;
    let Some(stored) = leaf.take()? else { return Ok(true) };
    if let Stored::Bytes(bytes) = stored {
        rules.check_size(row, column, bytes.len())?;
        // Old writers do not mark their strings.
        if let (Meaning::Plain, Ok(text)) = (meaning, str::from_utf8(bytes)) {
            row.add_mark(column, Mark::Shown, text);
        }
    }
    let Some(cell) = meaning.cell(stored, scratch) else { return Ok(false) };
    if cell == Cell::Text("") {
        row.add_mark(column, Mark::Quoted, "");
    }
    rules.put(row, column, cell).map(|()| true)
}

impl Rows for Parquet {
    fn next(&mut self, row: &mut Row) -> Result<bool> {
        while self.loaded > 0 || self.load()? {
            self.loaded -= 1;
            self.number += 1;
            row.clear(self.number);
            self.read_row(row)?;
            if !row.is_blank() || self.rules.no_trim {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
