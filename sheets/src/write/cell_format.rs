//! The formats of cells in the workbooks that are written.

use rust_xlsxwriter::{Color, Format, FormatAlign, FormatBorder, Worksheet, XlsxError};
use unicode_width::UnicodeWidthStr;

use crate::values::ColumnType;

const BUILT_IN_TEXT: u8 = 49;
const MAX_LINES: usize = 20;
const MAX_SHEET_NAME: usize = 31;
const WIDTHS: (usize, usize) = (10, 50);

/// How a cell shows its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum CellFormat {
    General,
    Boolean,
    Text,
    /// Text on several lines.
    Wrapped,
    Decimals(usize),
    Date,
    DateTime {
        millis: bool,
    },
    Time {
        millis: bool,
    },
    Duration {
        millis: bool,
    },
}

impl CellFormat {
    /// The look under which what is typed into a column of this type stays as it was meant.
    pub(super) fn of(column: &ColumnType) -> Self {
        match *column {
            // A number cell would damage a long id as it is typed.
            ColumnType::Integer { bits: 64 } | ColumnType::Numeric(Some((16.., 0))) => Self::Text,
            ColumnType::Numeric(Some((_, scale @ 1..=20))) => Self::Decimals(scale as usize),
            ColumnType::Date => Self::Date,
            ColumnType::Timestamp(_) | ColumnType::TimestampTz(_) => Self::DateTime { millis: false },
            ColumnType::Time(_) => Self::Time { millis: false },
            _ if column.is_number() || *column == ColumnType::Boolean => Self::General,
            _ => Self::Text,
        }
    }

    pub(super) fn format(self) -> Format {
        let timed = |start: &str, millis| format!("{start}:mm:ss{}", if millis { ".000" } else { "" });
        let number_format = match self {
            Self::General => return Format::new(),
            Self::Wrapped => return Self::Text.format().set_text_wrap().set_align(FormatAlign::Left).set_indent(1),
            Self::Text => return Format::new().set_num_format_index(BUILT_IN_TEXT),
            // LibreOffice would show 1 and 0.
            Self::Boolean => r#""TRUE";"TRUE";"FALSE""#.into(),
            Self::Decimals(0) => "0".into(),
            Self::Decimals(count) => format!("0.{}", "0".repeat(count)),
            Self::Date => "yyyy-mm-dd".into(),
            Self::DateTime { millis } => timed("yyyy-mm-dd hh", millis),
            Self::Time { millis } => timed("hh", millis),
            Self::Duration { millis } => timed("[h]", millis),
        };
        Format::new().set_num_format(number_format)
    }

    /// The characters that a date or time takes. A narrower column would show `####`.
    pub(super) fn width(self) -> usize {
        match self {
            Self::Date => 10,
            Self::DateTime { millis } => 19 + 4 * usize::from(millis),
            Self::Time { millis } | Self::Duration { millis } => 9 + 4 * usize::from(millis),
            _ => 0,
        }
    }
}

pub(super) fn marked(format: Format) -> Format {
    format.set_background_color(Color::RGB(0xFF_C7CE)).set_font_color(Color::RGB(0x9C_0006))
}

pub(super) fn header() -> Format {
    let format = CellFormat::Text.format().set_bold().set_align(FormatAlign::VerticalCenter);
    format.set_background_color(Color::RGB(0xE7_ECF2)).set_border_bottom(FormatBorder::Thin)
}

/// The width of a column whose widest text takes so many characters.
pub(super) fn column_width(characters: usize) -> f64 {
    (characters + 3).clamp(WIDTHS.0, WIDTHS.1) as f64
}

pub(super) fn text_width(text: &str) -> usize {
    text.lines().map(UnicodeWidthStr::width).max().unwrap_or(0)
}

/// The height in points that shows all of a wrapped text, if it takes several lines of the widest column.
pub(super) fn row_height(text: &str) -> Option<f64> {
    // Words break before the edge.
    let lines = text.width().div_ceil(WIDTHS.1 * 9 / 10);
    (lines > 1).then(|| 15.0 * lines.min(MAX_LINES) as f64)
}

/// Names the sheet as nearly `name` as a workbook allows, and keeps its header in view, on paper too.
pub(super) fn prepare_sheet(sheet: &mut Worksheet, name: &str, suffix: &str) -> Result<(), XlsxError> {
    let mut room = MAX_SHEET_NAME - suffix.len();
    let fits = |c: &char| room.checked_sub(c.len_utf16()).map(|left| room = left).is_some();
    let allowed = |c: char| if c.is_control() || "[]:*?/\\".contains(c) { '_' } else { c };
    let name: String = name.chars().map(allowed).take_while(fits).collect();
    let name = Some(name.trim_matches('\'')).filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("history"));
    sheet.set_name(format!("{}{suffix}", name.unwrap_or("Sheet1")))?;
    sheet.set_freeze_panes(1, 0)?.set_repeat_rows(0, 0)?.set_landscape().set_print_fit_to_pages(1, 0);
    Ok(())
}
