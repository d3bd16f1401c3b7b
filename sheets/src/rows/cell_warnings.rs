//! What the owner should know or must settle about how the cells of a column were read, each said once.

use std::collections::BTreeMap;

use crate::problem::{Fault, Field, shorten};
use crate::read::{Cell, Mark, Row, is_null_word};
use crate::values::{ColumnReader, ColumnType, Remark, Witnesses};
use crate::{Notice, Question, Words, words};

/// The last words of names under which whole numbers are no amounts.
const NUMBERINGS: [&str; 12] =
    ["id", "no", "nr", "num", "number", "code", "key", "year", "quarter", "month", "week", "day"];
/// Words of a name under which the owner wants a link's target.
const LINKS: [&str; 6] = ["url", "link", "href", "website", "uri", "链接"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Null,
    Shown,
    Unguarded,
    MergedAmount,
    /// A text whose hyperlink leads somewhere that it does not spell out.
    Link,
    /// A number that is no percentage, and one of those that is over 1.
    Plain,
    OverOne,
    /// A number cell that is shown in per cent.
    ShownPercent,
    Read(Remark),
    /// These fail their rows, and an option would settle them.
    TooFine,
    Offset,
    NoDate,
}

/// One cell, as a column's reader has had it.
pub(super) struct Read<'a> {
    pub column: usize,
    pub field: &'a Field,
    pub is_identifier: bool,
    pub row: &'a Row,
    /// Among the file's headers.
    pub place: usize,
    pub cell: Cell<'a>,
}

pub(super) struct CellWarnings {
    cells: BTreeMap<(usize, Sort), Witnesses>,
    /// For each column: whether a plain number over 1 has been noted, which spares all later ones a search.
    has_plain: Vec<bool>,
}

impl CellWarnings {
    pub fn new(columns: usize) -> Self {
        Self { cells: BTreeMap::new(), has_plain: vec![false; columns] }
    }
    /// Notes a cell that has given this value.
    #[inline]
    pub fn taken(&mut self, read: &Read<'_>, reader: &ColumnReader, value: &str) {
        if value == "NULL" && read.row.mark(read.place, Mark::Quoted).is_none() {
            self.note(read, Sort::Null);
        } else if !self.has_plain[read.column] && reader.column_type().is_number() && is_plain(read, reader, value) {
            self.note(read, Sort::Plain);
            if value.parse().is_ok_and(|value: f64| value.abs() > 1.0) {
                self.has_plain[read.column] = true;
                self.note(read, Sort::OverOne);
            }
        }
        reader.remarks().iter().for_each(|remark| self.note(read, Sort::Read(*remark)));
        if read.row.has_marks() {
            self.note_marks(read, reader.column_type());
        }
    }

    /// Notes a cell that fails its row.
    pub fn refused(&mut self, read: &Read<'_>, fault: &Fault) {
        let text = read.cell.to_string();
        let is_fraction = || text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
        match fault {
            Fault::ErrorText => {}
            _ if is_null_word(&text) => self.note(read, Sort::Null),
            Fault::TooManyDecimals { .. } | Fault::TooPrecise { .. } => self.note(read, Sort::TooFine),
            Fault::NotAnInteger if is_fraction() => self.note(read, Sort::TooFine),
            Fault::UnexpectedOffset => self.note(read, Sort::Offset),
            Fault::NotADate | Fault::NotATimestamp if text.contains(|c: char| c.is_ascii_digit()) => {
                self.note(read, Sort::NoDate)
            }
            _ => {}
        }
    }

    fn note_marks(&mut self, read: &Read<'_>, column_type: &ColumnType) {
        let mark = |mark| read.row.mark(read.place, mark);
        if matches!(column_type, ColumnType::Text { .. }) {
            if mark(Mark::Shown).is_some_and(|shown| shown != read.row.cell(read.place).to_string()) {
                self.note(read, Sort::Shown);
            }
            let is_address = |text: &str| !text.contains(' ') && text.contains(['.', '@']);
            if mark(Mark::Link).is_some() && !is_address(&read.cell.to_string()) {
                self.note(read, Sort::Link);
            }
            // White space has always been trimmed.
            if mark(Mark::Original).is_some_and(|original| Cell::Text(original.trim()) != read.cell) {
                self.note(read, Sort::Unguarded);
            }
        } else if mark(Mark::Merged).is_some() && is_amount(read, column_type) {
            self.note(read, Sort::MergedAmount);
        } else if mark(Mark::Shown).is_some_and(|shown| shown.contains('%')) {
            self.note(read, Sort::ShownPercent);
        }
    }

    fn note(&mut self, read: &Read<'_>, sort: Sort) {
        let original = read.row.mark(read.place, Mark::Original).filter(|_| sort == Sort::Unguarded);
        self.cells
            .entry((read.column, sort))
            .or_default()
            .add(read.row.number(), original.map_or(read.cell, Cell::Text));
    }

    pub fn warnings<'f>(&self, field: impl Fn(usize) -> (&'f Field, &'f ColumnType)) -> Vec<Notice> {
        let warning = |((column, sort), cells): (&(usize, Sort), &Witnesses)| {
            let has = |remark| self.cells.contains_key(&(*column, Sort::Read(remark)));
            let (field, column_type) = field(*column);
            // A plain cell up to 1 beside those that are shown in per cent has merely lost its format.
            let rival = if *sort == Sort::ShownPercent { Sort::OverOne } else { Sort::Plain };
            if let (Sort::Read(Remark::Percent) | Sort::ShownPercent, Some(plain)) =
                (sort, self.cells.get(&(*column, rival)))
            {
                return Some(mixed_percent(field, cells, plain));
            }
            let is_said = match sort {
                Sort::Read(Remark::SwappableDateCell) => {
                    has(Remark::UnswappableDateText) && !has(Remark::UnswappedDate)
                }
                Sort::Offset => column_type.has_date(),
                _ => true,
            };
            warning(*sort, field, cells).filter(|_| is_said)
        };
        self.cells.iter().filter_map(warning).collect()
    }
}

/// Zero means the same on either scale, and a cell that is shown in per cent is on that one.
fn is_plain(read: &Read<'_>, reader: &ColumnReader, value: &str) -> bool {
    !reader.remarks().contains(&Remark::Percent)
        && value.contains(|digit| matches!(digit, '1'..='9'))
        && !read.row.mark(read.place, Mark::Shown).is_some_and(|shown| shown.contains('%'))
}

fn is_amount(read: &Read<'_>, column_type: &ColumnType) -> bool {
    let last_word = read.field.name.rsplit(['_', ' ']).next().unwrap_or_default().to_lowercase();
    column_type.is_number() && !read.is_identifier && !NUMBERINGS.contains(&&*last_word) && read.cell.to_string() != "0"
}

fn mixed_percent(field: &Field, percent: &Witnesses, plain: &Witnesses) -> Notice {
    let (label, Words { english, chinese }, other) = (shorten(&field.label), percent.cite(field), plain.cite(field));
    let (other, other_zh) = (other.english, other.chinese);
    let message = words!(
        "column {label}: {english} is read as a share of one, so that 12% is 0.12, but {other} as it stands: \
         write them alike",
        "{label} 列：{chinese} 按比例读取，即 12% 为 0.12，而{other_zh} 按原样读取，请统一写法"
    );
    Notice::new("mixed_percent", message).ask(Question::about([percent.cells(field), plain.cells(field)].concat()))
}

fn warning(sort: Sort, field: &Field, cells: &Witnesses) -> Option<Notice> {
    let (Words { english: cell, chinese: cell_zh }, count) = (cells.cite(field), cells.count);
    let were = if count == 1 { "cell was" } else { "cells were" };
    let (code, Words { english, chinese }) = match sort {
        Sort::Null => ("null_word", words!("{cell} is not read as an empty value", "{cell_zh} 没有被当作空值")),
        Sort::Shown => {
            ("shown_text", words!("{cell} was read as the sheet shows it", "{cell_zh} 已按表格显示的内容读取"))
        }
        Sort::Unguarded => (
            "marks_removed",
            words!(
                "{cell} was read without its invisible marks, or its guard against spreadsheets",
                "{cell_zh} 中的不可见字符或防转换符号已被去除"
            ),
        ),
        Sort::MergedAmount => (
            "merged_amount",
            words!(
                "{cell} is merged with the row above, so each of these rows stores the whole amount",
                "{cell_zh} 与上一行合并，因此这几行都会保存完整的数额"
            ),
        ),
        Sort::Read(Remark::RoundedResult) => (
            "rounded",
            words!("{count} computed {were} rounded to the column's scale", "{count} 个公式结果已按该列的小数位数舍入"),
        ),
        Sort::Read(Remark::Rounded) => {
            ("rounded", words!("{count} {were} rounded, such as {cell}", "{count} 个单元格已舍入，如{cell_zh}"))
        }
        Sort::Read(Remark::RoundedSeconds) => (
            "rounded",
            words!(
                "{count} {were} rounded to six decimals of a second, such as {cell}",
                "{count} 个单元格的秒数已舍入到六位小数，如{cell_zh}"
            ),
        ),
        Sort::Read(Remark::Percent) => (
            "percent",
            words!("{cell} was read as a share of one, so that 12% is 0.12", "{cell_zh} 已按比例读取，即 12% 为 0.12"),
        ),
        Sort::Read(Remark::ShortYear) => (
            "short_year",
            words!(
                "the year has two digits, as in {cell}, and was read as one from 1970 to 2069",
                "年份只有两位，如{cell_zh}，已按 1970 至 2069 年读取"
            ),
        ),
        Sort::Read(Remark::SwappableDateCell) => (
            "swapped_dates",
            words!(
                "a spreadsheet may have swapped day and month in its date cells, such as {cell}, since it left \
                 only the dates after the 12th as text: check them against their source",
                "电子表格可能对调了日期单元格的日和月，如{cell_zh}，因为只有 12 日之后的日期仍是文本，请与原始数据核对"
            ),
        ),
        Sort::Link => {
            ("links", words!("{cell} has a link, whose target is not read", "{cell_zh} 带有链接，链接的地址不会被读取"))
        }
        Sort::Read(Remark::UnclearZone) => (
            "time_zone",
            words!(
                "its header hints at a time zone, which does not settle that of {cell}",
                "表头提到了时区，但不足以确定{cell_zh} 的时区"
            ),
        ),
        Sort::Plain | Sort::OverOne | Sort::ShownPercent | Sort::Read(_) => return None,
        Sort::TooFine => (
            "needs_rounding",
            words!("{cell} has more decimals than the column keeps", "{cell_zh} 的小数位数超过该列的上限"),
        ),
        Sort::Offset => (
            "needs_time_zone",
            words!("{cell} has a time zone, and the column keeps none", "{cell_zh} 带有时区，而该列不保存时区"),
        ),
        Sort::NoDate => ("needs_date_format", words!("{cell} is written in no known way", "{cell_zh} 的写法无法识别")),
    };
    let label = shorten(&field.label);
    let notice = Notice::new(code, words!("column {label}: {english}", "{label} 列：{chinese}"));
    Some(match sort {
        Sort::MergedAmount | Sort::Read(Remark::SwappableDateCell) => notice.ask(Question::about(cells.cells(field))),
        Sort::Link if LINKS.iter().any(|word| field.name.to_lowercase().split('_').any(|own| own == *word)) => {
            let advice = words!("put the addresses into the cells themselves", "请把地址直接填入单元格");
            notice.advise(advice).ask(Question::about(cells.cells(field)))
        }
        Sort::Read(Remark::UnclearZone) => {
            let advice = words!(
                "name the zone with --time-zone, such as America/New_York",
                "请用 --time-zone 指定时区，如 America/New_York"
            );
            notice.settled_by("time_zone", advice).ask(Question::about(cells.cells(field)))
        }
        Sort::Null => {
            let word = cells.first().unwrap_or_default();
            notice.settled_by(
                "null",
                words!(
                    "if it stands for NULL, say so with --null '{word}'",
                    "如果它表示 NULL，请用 --null '{word}' 指定"
                ),
            )
        }
        Sort::Unguarded => notice.settled_by("no_trim", words!("--no-trim keeps them", "--no-trim 可保留它们")),
        Sort::TooFine => notice.settled_by("round", words!("--round rounds such values", "--round 可舍入这类值")),
        Sort::Offset => notice.settled_by(
            "time_zone",
            words!(
                "name the zone of the column's times with --time-zone, such as UTC",
                "请用 --time-zone 指定该列时间所用的时区，如 UTC"
            ),
        ),
        Sort::NoDate => notice.settled_by(
            "date_format",
            words!(
                "if it is a date, give its pattern with --date-format, such as YY/MM/DD",
                "如果它是日期，请用 --date-format 指定格式，如 YY/MM/DD"
            ),
        ),
        _ => notice,
    })
}
