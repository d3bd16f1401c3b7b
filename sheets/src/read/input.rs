use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::format::{Format, detect};
use super::rules::Rules;
use super::{Cell, Limits, Mark, Result, Row, RowFault, Sheet, archive, workbook};
use crate::{Cancellation, ReadOptions};

/// A file with all that is needed to open it, which is done more than once.
#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    /// What its owner calls it.
    pub name: String,
    pub options: ReadOptions,
    pub limits: Limits,
    pub cancellation: Cancellation,
    pub edits: Option<Arc<Edits>>,
    /// The headers that were mapped for this very file, and that it must therefore have.
    pub mapped: Vec<String>,
    /// The headers that named columns when it was opened. They decide which nested keys are headers.
    columns: Arc<HashSet<String>>,
}

impl Input {
    /// A file with no edits, which nobody cancels.
    pub fn new(path: PathBuf, name: String, options: ReadOptions, limits: Limits) -> Self {
        let (cancellation, mapped, columns) = Default::default();
        Self { path, name, options, limits, cancellation, edits: None, mapped, columns }
    }

    /// Finds the table, and [settles](Sheet::settled) the options on it.
    pub fn open(&mut self, is_column: &dyn Fn(&str) -> bool) -> Result<Sheet> {
        let columns = RefCell::new(HashSet::new());
        let noted = |header: &str| {
            is_column(header) && {
                columns.borrow_mut().insert(header.to_owned());
                true
            }
        };
        let mut sheet = Sheet::open(&self.path, &self.name, &self.options, &self.limits, &noted)?;
        self.columns = columns.into_inner().into();
        sheet.edits.clone_from(&self.edits);
        self.options = sheet.settled().clone();
        Ok(sheet)
    }

    /// Once it has been opened.
    pub fn nesting(&self) -> Nesting {
        Nesting { columns: self.columns.iter().cloned().collect(), lists: self.options.lists.clone() }
    }

    /// Makes [`reopen`](Self::reopen) find the same headers as the reading that has given this.
    pub fn nest(&mut self, nesting: &Nesting) {
        (self.columns, self.options.lists) =
            (Arc::new(nesting.columns.iter().cloned().collect()), nesting.lists.clone());
    }

    /// The visible sheets that have data, or `None` if the file is no workbook.
    pub fn sheet_names(&self) -> Result<Option<Vec<String>>> {
        let Self { path, name, options, limits, .. } = self;
        let unpacked = archive::unpack(path, name, options.entry.as_deref(), limits)?;
        let (path, name) = unpacked.as_ref().map_or((&**path, name), |file| (&file.path, &file.name));
        let Format::Workbook(container) = detect(path, name, options, limits)? else { return Ok(None) };
        workbook::sheet_names(path, container, &Rules::new(options, limits)).map(Some)
    }

    /// Opens the table that settled options name.
    pub fn reopen(&self) -> Result<Sheet> {
        let mut sheet = self.reopen_unedited()?;
        sheet.edits.clone_from(&self.edits);
        Ok(sheet)
    }

    /// The same as it was uploaded. It alone settles how dates and numbers are spelt, so that no edit changes another row.
    pub fn reopen_unedited(&self) -> Result<Sheet> {
        Sheet::open(&self.path, &self.name, &self.options, &self.limits, &|header| self.columns.contains(header))
    }
}

/// What decides the headers of a JSON or XML file, besides its options.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Nesting {
    columns: BTreeSet<String>,
    lists: Vec<crate::List>,
}

/// All that a task and those before it have changed in their file.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Edits {
    /// The new texts, by row number and by the column's place.
    pub cells: BTreeMap<i64, BTreeMap<usize, String>>,
    /// The numbers of the rows that are left out.
    pub omitted: crate::Numbers,
}

impl Edits {
    /// Whoever edits a malformed row has seen its cells, so it is then read as they stand.
    pub(super) fn apply(&self, row: &mut Row, rules: &Rules, has_stray: bool) -> Result<()> {
        let cells = self.cells.get(&row.number.cast_signed());
        if cells.is_none() && !self.omits(row) {
            return Ok(());
        }
        if row.fault.take_if(|fault| fault.may_shift_cells()).is_some() || has_stray {
            for column in 0..row.slots.len() {
                if !row.cell(column).is_empty() {
                    row.add_mark(column, Mark::Shifted, "");
                }
            }
        }
        for (column, text) in cells.into_iter().flatten() {
            row.marks.retain(|(marked, ..)| marked != column);
            row.set(*column, Cell::Empty);
            rules.put(row, *column, Cell::Text(text))?;
            row.add_mark(*column, Mark::Edited, "");
        }
        Ok(())
    }

    pub(super) fn fault(&self, row: &Row) -> Option<RowFault> {
        self.omits(row).then_some(RowFault::Omitted)
    }

    fn omits(&self, row: &Row) -> bool {
        self.omitted.contains(row.number.cast_signed())
    }
}
