//! An empty workbook for people to fill in.

use std::path::Path;

use rust_xlsxwriter::{Color, DataValidation, Formula, Workbook, Worksheet, column_number_to_name};
use waybill_messages::{Language, Message};

use super::WriteError;
use super::cell_format::{self, CellFormat};
use super::xlsx::SHEET_ROWS;
use crate::read::CHOICES_SHEET;
use crate::values::ColumnType;

/// The longest hint that a spreadsheet accepts, in UTF-16 units.
const MAX_HINT: usize = 255;

/// A column of a blank workbook.
#[derive(Clone, Debug)]
pub struct BlankColumn {
    /// Its header.
    pub header: String,
    /// What is typed into it. For a lookup, the type of the column that is searched.
    pub column_type: ColumnType,
    /// Whether the header gets a `*`.
    pub required: bool,
    /// The values of its drop-down. Left empty, an enum offers its labels and a boolean its two values.
    pub choices: Vec<String>,
    /// What is shown while one of its cells is selected, such as the column's comment.
    pub hint: Option<String>,
}

/// Writes a workbook whose first sheet, called `name`, has these headers and no rows. It blocks, but briefly.
pub fn blank_workbook(path: &Path, name: &str, columns: &[BlankColumn], language: Language) -> Result<(), WriteError> {
    let (mut sheet, mut lists) = (Worksheet::new(), Worksheet::new());
    cell_format::prepare_sheet(&mut sheet, if name.eq_ignore_ascii_case(CHOICES_SHEET) { "" } else { name }, "")?;
    lists.set_name(CHOICES_SHEET)?.set_hidden(true);
    let mut has_lists = false;
    for (place, column) in (0..=u16::MAX).zip(columns) {
        let (look, choices) = (CellFormat::of(&column.column_type), column.offered(language));
        let (header, format) = match column.required {
            true => (format!("{} *", column.header), cell_format::header().set_font_color(Color::RGB(0xC0_0000))),
            false => (column.header.clone(), cell_format::header()),
        };
        let widths =
            choices.iter().chain([&header]).map(|text| cell_format::text_width(text)).chain([look.width(), 12]);
        sheet.set_column_width(place, cell_format::column_width(widths.max().unwrap_or(0)))?;
        sheet.set_column_format(place, &look.format())?.write_string_with_format(0, place, header, &format)?;

        let mut rule = DataValidation::new().allow_any_value();
        if !choices.is_empty() {
            // A list within the rule could hold neither commas nor more than 255 characters.
            lists.write_column(0, place, &choices)?;
            let letters = column_number_to_name(place);
            let range = format!("'{CHOICES_SHEET}'!${letters}$1:${letters}${}", choices.len());
            rule = rule.allow_list_formula(Formula::new(range));
            has_lists = true;
        }
        let hint = hint(column, language);
        if !hint.is_empty() || !choices.is_empty() {
            sheet.add_data_validation(1, place, SHEET_ROWS, place, &rule.set_input_message(hint)?)?;
        }
    }
    let mut workbook = Workbook::new();
    workbook.push_worksheet(sheet);
    if has_lists {
        workbook.push_worksheet(lists);
    }
    Ok(workbook.save(path)?)
}

impl BlankColumn {
    /// The values of its drop-down.
    pub fn offered(&self, language: Language) -> Vec<String> {
        match &self.column_type {
            _ if !self.choices.is_empty() => self.choices.clone(),
            ColumnType::Enum(labels) => labels.to_vec(),
            ColumnType::Boolean => [message!(yes), message!(no)].map(|word| word.in_language(language)).into(),
            _ => Vec::new(),
        }
    }
}

fn hint(column: &BlankColumn, language: Language) -> String {
    let expected = match column.column_type {
        ColumnType::Text { max: Some(max), .. } => message!(hint_text, max),
        ColumnType::Integer { .. } | ColumnType::Numeric(Some((_, 0))) => message!(hint_integer),
        ColumnType::Numeric(Some((_, scale @ 1..))) => {
            message!(hint_decimal, scale, decimals = "5".repeat(scale.min(20) as usize))
        }
        ColumnType::Numeric(_) | ColumnType::Real | ColumnType::Double => message!(hint_number),
        ColumnType::Date => message!(hint_date),
        ColumnType::Time(_) => message!(hint_time),
        ColumnType::Timestamp(_) | ColumnType::TimestampTz(_) => message!(hint_timestamp),
        _ => Message::default(),
    };
    let required = if column.required { message!(hint_required) } else { Message::default() };
    let lines =
        [required.in_language(language), expected.in_language(language), column.hint.clone().unwrap_or_default()];
    let hint = lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let mut length = 0;
    let fits = |c: &char| {
        length += c.len_utf16();
        length <= MAX_HINT
    };
    hint.chars().filter(|c| *c == '\n' || !c.is_control()).take_while(fits).collect()
}
