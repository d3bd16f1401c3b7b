//! The table in a file.

use std::collections::VecDeque;
use std::path::Path;

use super::delimited::{Delimited, check_row_count};
use super::error::excerpt;
use super::expansion::Expansion;
use super::footer::{self, Sum};
use super::format::{Format, detect};
use super::json::Json;
use super::keyed::{Keyed, Records};
use super::rules::Rules;
use super::text::{TextFile, encoding_named};
use super::workbook::{Container, Workbook};
use super::xml::Xml;
use super::{Cell, Limits, ReadError, Result, Row, RowFault, Rows, header};
use crate::ReadOptions;

/// How many further totals and notes may follow a totals row at the end.
const FOOTER_ROWS: usize = 10;
/// Rows that take more memory are no footer.
const FOOTER_BYTES: usize = 1 << 20;
/// The commas of a note may have split it into so many cells.
const NOTE_CELLS: usize = 2;

type IsColumn<'a> = &'a dyn Fn(&str) -> bool;

/// The table in a file, read once from top to bottom. Every method blocks. It is `Send`.
pub struct Sheet {
    rows: Box<dyn Rows>,
    rules: Rules,
    /// Rows that were read ahead, and the error that came after them.
    ahead: VecDeque<Row>,
    error_ahead: Option<ReadError>,
    headers: Vec<String>,
    unheaded: Vec<usize>,
    /// Whether people may have laid the table out, with totals and repeated headers. Not so in a dump.
    laid_out: bool,
    count: u64,
    expansion: Expansion,
    /// The number of the row before, if it had values beyond its first column.
    wide_row: Option<u64>,
    has_inner_total: bool,
    warnings: Vec<String>,
    options: ReadOptions,
}

impl Sheet {
    /// Opens the file at `path`, which its owner calls `name`, and finds the header.
    ///
    /// `is_column` says whether a header, as it is written, names one of the caller's columns. Where no row has
    /// such a header the likeliest row is taken, so that the caller can list what was found.
    pub fn open(
        path: &Path,
        name: &str,
        options: &ReadOptions,
        limits: &Limits,
        is_column: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let rules = Rules::new(options, limits);
        let format = detect(path, name, options, limits)?;
        let expansion = Expansion::new(path, name, matches!(format, Format::Workbook(_)), limits)?;
        let mut sheet = match format {
            Format::Workbook(container) => Self::workbook(path, container, options, rules, is_column),
            Format::Delimited(file, usual) => Self::delimited(&file, usual, options, rules, is_column),
            Format::JsonArray(file) => Self::keyed(|| Json::array(&file, &rules), options, &rules, is_column),
            Format::JsonLines(file) => Self::keyed(|| Json::lines(&file, &rules), options, &rules, is_column),
            Format::Xml(file) => Self::keyed(|| Xml::open(&file, options, &rules), options, &rules, is_column),
        }?;
        sheet.expansion = expansion;
        sheet.unheaded = (0..sheet.headers.len()).filter(|column| sheet.headers[*column].is_empty()).collect();
        Ok(sheet)
    }

    /// The headers as written, trimmed, one for each column from A on. A column with none has an empty one.
    ///
    /// They may repeat. There are none at all in a file with nothing in it, such as `[]`.
    pub fn headers(&self) -> &[String] {
        &self.headers
    }

    /// What the owner should know about how the file was read. Reading the rows can add to them.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The options with the sheet, separator and header row filled in, which open the same table for any `is_column`.
    pub fn settled(&self) -> &ReadOptions {
        &self.options
    }

    /// Reads the next row that is not blank into `row`, or returns false at the end. Check its [`Row::fault`].
    pub fn read(&mut self, row: &mut Row) -> Result<bool> {
        if let Some(next) = self.ahead.pop_front() {
            *row = next;
        } else if let Some(error) = self.error_ahead.take() {
            return Err(error);
        } else if !self.rows.next(row)? {
            self.warnings.extend(self.rows.take_warnings());
            return Ok(false);
        }
        self.count += 1;
        self.rules.check_rows(self.count)?;
        self.expansion.add(row, self.headers.len())?;
        if let Some((path, name)) = self.expansion.take_suspect() {
            self.rehearse(&path, &name)?;
        }
        if row.fault.is_none() {
            row.fault = self.fault_of(row);
        }
        self.wide_row = (row.slots.len() > 1).then_some(row.number);
        Ok(true)
    }

    /// Reads the whole file apart, so that one past a limit is refused before the caller has stored that much of it.
    #[cold]
    fn rehearse(&self, path: &Path, name: &str) -> Result<()> {
        let (mut sheet, mut row) =
            (Self::open(path, name, &self.options, &self.rules.limits, &|_| true)?, Row::default());
        sheet.expansion.never_suspect();
        while sheet.read(&mut row)? {}
        Ok(())
    }

    fn new(rows: impl Rows + 'static, options: &ReadOptions, rules: Rules) -> Self {
        Self {
            rows: Box::new(rows),
            rules,
            ahead: VecDeque::new(),
            error_ahead: None,
            headers: Vec::new(),
            unheaded: Vec::new(),
            laid_out: !options.no_trim,
            count: 0,
            expansion: Expansion::default(),
            wide_row: None,
            has_inner_total: false,
            warnings: Vec::new(),
            options: options.clone(),
        }
    }

    fn workbook(
        path: &Path,
        container: Container,
        options: &ReadOptions,
        rules: Rules,
        is_column: IsColumn,
    ) -> Result<Self> {
        let (rows, choice) = Workbook::open(path, container, options.sheet.clone(), rules.clone())?;
        let mut sheet = Self::new(rows, options, rules);
        let found = sheet.find_header(is_column)?;
        if !choice.others.is_empty() {
            if !found && options.sheet.is_none() {
                let found = sheet.headers.iter().take(20).map(|header| excerpt(header)).collect();
                return Err(ReadError::WrongSheet { read: choice.name, found, sheets: choice.others });
            }
            sheet
                .warnings
                .push(format!("only sheet {:?} was read; there is also data in {:?}", choice.name, choice.others));
        }
        sheet.options.sheet = Some(choice.name);
        Ok(sheet)
    }

    fn delimited(file: &TextFile, usual: u8, options: &ReadOptions, rules: Rules, is_column: IsColumn) -> Result<Self> {
        let rows = Delimited::open(file, usual, options, &rules, is_column)?;
        let separator = rows.separator;
        let mut sheet = Self::new(rows, options, rules);
        // UTF-16 without a BOM is valid UTF-8, full of NULs.
        if !sheet.find_header(is_column)? && sheet.headers.iter().any(|header| header.contains('\u{fffd}')) {
            return Err(ReadError::Encoding { encoding: encoding_named(options.encoding.as_deref())?.name() });
        }
        sheet.options.separator = Some(char::from(separator).into());
        let header_row = sheet.options.header_row.unwrap_or(0);
        check_row_count(file, separator, &sheet.rules, header_row)?;

        // The rows that were searched are read again, now that the table's width is known.
        let (mut rows, mut row) = (Delimited::new(file, separator, &sheet.rules)?, Row::default());
        while row.number < header_row && rows.next(&mut row)? {}
        rows.width = sheet.headers.len();
        rows.rule_row = if sheet.laid_out && header_row > 0 { header_row + 1 } else { 0 };
        Ok(Self { rows: Box::new(rows), ahead: VecDeque::new(), error_ahead: None, ..sheet })
    }

    fn keyed<R: Records>(
        open: impl Fn() -> Result<R>,
        options: &ReadOptions,
        rules: &Rules,
        is_column: IsColumn,
    ) -> Result<Self> {
        if options.columns.is_some() {
            return Err(ReadError::option("columns", "--columns is for files with no header, not for JSON or XML"));
        }
        let (rows, headers) = Keyed::open(open, rules, is_column)?;
        Ok(Self { headers, laid_out: false, ..Self::new(rows, options, rules.clone()) })
    }

    /// Takes the headers from the options or the first rows, and says whether they name any column.
    fn find_header(&mut self, is_column: IsColumn) -> Result<bool> {
        if let Some(columns) = &self.options.columns {
            if self.options.header_row.is_some() {
                return Err(ReadError::option("columns", "a file read with --columns has no header row to name"));
            }
            self.rules.check_column(columns.len().saturating_sub(1))?;
            self.headers = columns.iter().map(|column| column.trim().to_owned()).collect();
            return Ok(true);
        }
        let (mut head, error) = header::head(self.rows.as_mut(), &self.options);
        let best = header::find(&head, is_column);
        match error {
            Some(error) if best.matches == 0 => return Err(error),
            error => self.error_ahead = error,
        }
        let number = head.get(best.index).map(Row::number);
        if let Some(named) = self.options.header_row.filter(|named| number != Some(*named)) {
            return Err(ReadError::option("header_row", format!("row {named}, named as the header, is empty")));
        }
        let Some(number) = number else { return Ok(false) };
        self.ahead = head.split_off(best.index + 1).into();
        self.headers = header::texts_of(&head[best.index]);
        self.options.header_row = Some(number);
        if best.index > 0
            && head[..best.index].iter().filter(|row| row.filled() >= best.filled).count()
                > usize::from(best.filled == 1) * 3
        {
            self.warnings.push(format!("the header is in row {number}; the rows above it were not read"));
        }
        Ok(best.matches > 0)
    }

    fn fault_of(&mut self, row: &Row) -> Option<RowFault> {
        if self.laid_out
            && let Some(fault) = self.footer_fault(row)
        {
            return Some(fault);
        }
        let is_header = |(column, header): (usize, &String)| match row.cell(column) {
            Cell::Text(text) => text.strip_prefix('\u{feff}').unwrap_or(text) == header,
            cell => cell.is_empty() && header.is_empty(),
        };
        if self.laid_out
            && self.headers.len() > self.unheaded.len() + 1
            && self.headers.iter().enumerate().all(is_header)
        {
            return Some(RowFault::RepeatedHeader);
        }
        let mut unheaded = self.unheaded.iter().copied().chain(self.headers.len()..row.slots.len());
        unheaded.find(|column| !matches!(row.cell(*column), Cell::Empty | Cell::Text(""))).map(RowFault::Unheaded)
    }

    fn footer_fault(&mut self, row: &Row) -> Option<RowFault> {
        let width = self.headers.len() - self.unheaded.len();
        let sum = footer::sum(row);
        let is_set_off = self.wide_row.is_some_and(|above| above + 1 < row.number);
        let may_be_note =
            row.slots.len() < self.headers.len() && row.slots.len() <= NOTE_CELLS && self.wide_row.is_some();
        let is_note = footer::is_row_count(row)
            || (may_be_note && (footer::is_note(row) || (is_set_off && width > 2 && footer::is_phrase(row))));
        if (sum.is_some() || is_note) && self.only_footer_follows() {
            for note in self.ahead.iter_mut().filter(|row| footer::sum(row).is_none()) {
                note.fault = Some(RowFault::Footnote);
            }
            return Some(if sum.is_some() { RowFault::Totals } else { RowFault::Footnote });
        }
        if sum? == Sum::Subtotal && row.filled() < width {
            return Some(RowFault::Totals);
        }
        if !std::mem::replace(&mut self.has_inner_total, true) {
            self.warnings.push(format!("row {} starts like a totals row, but was read as data", row.number));
        }
        None
    }

    fn only_footer_follows(&mut self) -> bool {
        let width = self.headers.len() - self.unheaded.len();
        for index in 0..=FOOTER_ROWS {
            if index == self.ahead.len() {
                if self.error_ahead.is_some() {
                    return false;
                }
                let mut row = Row::default();
                match self.rows.next(&mut row) {
                    Ok(true) => self.ahead.push_back(row),
                    Ok(false) => return true,
                    Err(error) => {
                        self.error_ahead = Some(error);
                        return false;
                    }
                }
            }
            let row = &self.ahead[index];
            let is_data = footer::sum(row).is_none() && !footer::is_note(row) && row.filled() * 2 > width;
            if is_data || row.text.len() > FOOTER_BYTES {
                return false;
            }
        }
        false
    }
}
