//! A task's file as its owner sees and mends it, for the processors that read a table from it.

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::Numbers;
use crate::{Notice, Params, Result, Source};

/// The data of the error by which [`FileView::cells`] refuses too many rows.
pub const TOO_LARGE: &str = "too large";

/// Nothing here writes, and every value is masked if it is sensitive.
pub trait FileView: Send + Sync {
    /// The parameters that say how the file is read.
    fn options(&self, source: &Source) -> Vec<ReadingOption>;

    /// A file that cannot be read is no error here: the outline says why.
    fn outline<'a>(&'a self, source: &'a Source) -> BoxFuture<'a, Result<Outline>>;

    /// The rows with these numbers, which ascend.
    fn cells<'a>(&'a self, source: &'a Source, rows: Vec<i64>) -> BoxFuture<'a, Result<Cells>>;
}

pub struct ReadingOption {
    pub name: String,
    /// Whether it decides which cell stands in which row and column.
    pub places_cells: bool,
}

/// All that a task and those before it have changed in their file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edits {
    /// The new texts, by row number and by the column's place.
    pub cells: BTreeMap<i64, BTreeMap<usize, String>>,
    /// The numbers of the rows that are left out.
    pub omitted: Numbers,
}

/// How a file is read.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Outline {
    /// The reading options, with the sheet, separator and header row that were found.
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub reading: Params,
    /// The sheets that have data, if the file is a workbook.
    pub sheets: Vec<String>,
    /// The file's columns, from the first on.
    pub headers: Vec<Header>,
    /// The columns that a header can fill.
    pub columns: Vec<Column>,
    /// The first rows, as they would be stored.
    pub sample: Sample,
    /// Why the file cannot be read this way.
    pub error: Option<Notice>,
    /// A digest that files share if one mapping fits them all.
    #[serde(skip)]
    pub header_set: Option<String>,
}

/// A column of a file.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Header {
    /// What names it in a mapping or an edit: its text, or its letter if that is empty or repeated.
    pub header: String,
    /// Its header as the file has it.
    pub text: String,
    /// Its name in a spreadsheet, such as `C`.
    pub letter: String,
    /// The column that it fills. With none it is left out.
    pub column: Option<String>,
    /// Its first values. Only an outline has them.
    pub samples: Vec<String>,
    /// The fields whose problems are its own.
    #[serde(skip)]
    pub fields: Vec<String>,
}

/// A column that a file can fill.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Whether a file must have it.
    pub required: bool,
    /// Whether its values are masked.
    pub sensitive: bool,
    /// The values that it allows, if they are listed.
    pub choices: Vec<String>,
}

/// Rows as they would be stored. A lookup shows the name that it searches for.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Sample {
    /// The columns that get values from the file, or a default from the template.
    pub columns: Vec<String>,
    /// The rows.
    pub rows: Vec<SampleRow>,
}

/// A row as it would be stored.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SampleRow {
    /// Its number.
    pub item_no: i64,
    /// One for each column.
    pub values: Vec<Stored>,
}

/// What a cell comes to.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "is", content = "text", rename_all = "snake_case")]
pub enum Stored {
    /// This value.
    Value(String),
    /// NULL.
    Empty,
    /// The column's default.
    Default,
    /// Whatever the stored row has.
    Kept,
    /// This text of the file gives no value.
    Failed(String),
}

#[derive(Debug, Default)]
pub struct Cells {
    pub headers: Vec<Header>,
    pub columns: Vec<Column>,
    /// Those of the rows that the file has, with their cells from the first header on.
    pub rows: BTreeMap<i64, Vec<String>>,
}
