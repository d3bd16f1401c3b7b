//! What a view of a file gives.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;
use waybill_api::{Notice, Params};

/// How a file is read.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Outline {
    /// The reading options, with the sheet, separator and header row that were found.
    #[schema(value_type = Object)]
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
#[derive(Clone, Debug, Serialize, ToSchema)]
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
#[derive(Clone, Debug, Serialize, ToSchema)]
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
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Sample {
    /// The columns that get values from the file, or a default from the template.
    pub columns: Vec<String>,
    /// The rows.
    pub rows: Vec<SampleRow>,
}

/// A row as it would be stored.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SampleRow {
    /// Its number.
    pub item_no: i64,
    /// One for each column.
    pub values: Vec<Stored>,
}

/// What a cell comes to.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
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
