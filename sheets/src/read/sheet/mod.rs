//! The table in a file.

mod dialect;
mod heading;
mod layout;
mod totals;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempPath;
use waybill_messages::{Diagnostic, Message, Prompt};

use self::layout::Layout;
use super::delimited::{Delimited, check_row_count};
use super::error::excerpt;
use super::expansion::Expansion;
use super::format::{Format, Framing, detect};
use super::header::Labels;
use super::json::{Arrays, Json};
use super::keyed::{Keyed, Records};
use super::parquet::Parquet;
use super::rules::Rules;
use super::text::{TextFile, encoding_named};
use super::workbook::{Choice, Container, Workbook};
use super::xml::Xml;
use super::{Edits, IsColumn, Limits, ReadError, Result, Row, RowFault, Rows, archive};
use crate::ReadOptions;
use crate::values::ColumnType;

/// The table in a file, read once from top to bottom. Every method blocks. It is `Send`.
pub struct Sheet {
    rows: Box<dyn Rows>,
    rules: Rules,
    /// Rows that were read ahead, and the error that came after them.
    ahead: VecDeque<Row>,
    error_ahead: Option<ReadError>,
    has_ended: bool,
    headers: Vec<String>,
    unheaded: Vec<usize>,
    /// Of the header's row, if the file has one.
    header_labels: Option<Labels>,
    /// What is asked, in place of the warning about other sheets, if this one turns out to have no rows.
    question_if_empty: Option<Diagnostic>,
    /// Whether people may have laid the table out, with totals and repeated headers. Not so in a dump.
    laid_out: bool,
    count: u64,
    expansion: Expansion,
    layout: Layout,
    /// The columns' types, if the format has them.
    declared: Vec<ColumnType>,
    /// What says that the file is one page of a longer list.
    page_sign: Option<String>,
    warnings: Vec<Diagnostic>,
    options: ReadOptions,
    pub(super) edits: Option<Arc<Edits>>,
    /// The file, if it came out of an archive.
    unpacked: Option<TempPath>,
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
        let unpacked = archive::unpack(path, name, options.entry.as_deref(), limits)?;
        let (inner, inner_name) = unpacked.as_ref().map_or((path, name), |file| (&file.path, &file.name));
        let format = detect(inner, inner_name, options, limits)?;
        let expansion = Expansion::new(path, name, matches!(format, Format::Workbook(_) | Format::Parquet), limits)?;
        let mut sheet = match format {
            Format::Workbook(container) => Self::workbook(inner, container, options, rules, is_column),
            Format::Delimited(file, usual) => Self::delimited(&file, usual, options, rules, is_column),
            Format::Json(file, framing) => Self::json(&file, framing, options, rules, is_column),
            Format::Xml(file) => Self::keyed(Xml::open(&file, options, &rules)?, options, rules, is_column),
            Format::Parquet => Self::parquet(inner, options, rules, is_column),
        }?;
        sheet.expansion = expansion;
        if let Some(file) = unpacked {
            sheet.warnings.extend(file.warning);
            sheet.unpacked = Some(file.path);
        }
        sheet.unheaded = (0..sheet.headers.len()).filter(|column| sheet.headers[*column].is_empty()).collect();

        Ok(sheet)
    }

    /// The type that the file itself gives a column.
    pub fn declared(&self, column: usize) -> Option<&ColumnType> {
        self.declared.get(column)
    }

    /// The key and value, such as `has_more: true`, by which the file says that it is one page of a longer list.
    pub fn page_sign(&self) -> Option<&str> {
        self.page_sign.as_deref()
    }

    /// The headers as written, trimmed, one for each column from A on. A column with none has an empty one.
    ///
    /// They may repeat. There are none at all in a file with nothing in it, such as `[]`.
    pub fn headers(&self) -> &[String] {
        &self.headers
    }

    /// What the owner should know about how the file was read. Reading the rows can add to them.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Whether some record lacks a key that another has.
    pub fn lacks_keys(&self) -> bool {
        self.rows.lacks_keys()
    }

    /// How much of the file's start the rows so far have come from. It is 0 for all but plain, separated text.
    pub fn bytes_read(&self) -> u64 {
        if self.unpacked.is_some() { 0 } else { self.rows.bytes_read() }
    }

    /// The options with the sheet, separator and header row filled in, which open the same table for any `is_column`.
    pub fn settled(&self) -> &ReadOptions {
        &self.options
    }

    /// Reads the next row that is not blank into `row`, or returns false at the end. Check its [`Row::fault`].
    pub fn read(&mut self, row: &mut Row) -> Result<bool> {
        while self.read_any(row)? {
            if !self.layout.own.is_some_and(|own| own.tells_of_removal(row)) {
                return self.judge(row).map(|()| true);
            }
        }
        Ok(false)
    }

    fn read_any(&mut self, row: &mut Row) -> Result<bool> {
        if let Some(next) = self.ahead.pop_front() {
            *row = next;
        } else if let Some(error) = self.error_ahead.take() {
            return Err(error);
        } else if self.has_ended || !self.rows.next(row)? {
            self.warnings.extend(self.rows.take_warnings());
            if let Some(question) = self.question_if_empty.take().filter(|_| self.count == 0) {
                self.warnings.retain(|warning| warning.code != question.code);
                self.warnings.push(question);
            }
            return Ok(false);
        }
        self.count += 1;
        self.rules.check_rows(self.count)?;
        self.expansion.add(row, self.headers.len())?;
        if let Some((path, name)) = self.expansion.take_suspect() {
            self.rehearse(&path, &name)?;
        }
        Ok(true)
    }

    /// Applies the edits, and gives the row its fault.
    fn judge(&mut self, row: &mut Row) -> Result<()> {
        if self.unheaded.first() == Some(&0) && self.laid_out {
            self.pass_over_counter(row);
        }
        if let Some(edits) = &self.edits {
            edits.apply(row, &self.rules, self.unheaded_fault(row).is_some())?;
        }
        let layout_fault = if self.laid_out { self.layout_fault(row)? } else { None };
        if let Some(omitted) = self.edits.as_ref().and_then(|edits| edits.fault(row)) {
            row.fault = Some(omitted);
        } else if layout_fault.is_some() && matches!(row.fault, Some(RowFault::Short { .. })) {
            row.fault = layout_fault;
        } else if row.fault.is_none() {
            row.fault = layout_fault.or_else(|| self.unheaded_fault(row));
        }
        Ok(())
    }

    /// Reads the whole file apart, so that one past a limit is refused before the caller has stored that much of it.
    #[cold]
    fn rehearse(&self, path: &Path, name: &str) -> Result<()> {
        // The columns decide where a JSON file has its records, and which nested keys are headers.
        let is_column = |header: &str| self.headers.iter().any(|own| own == header);
        let (mut sheet, mut row) =
            (Self::open(path, name, &self.options, &self.rules.limits, &is_column)?, Row::default());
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
            has_ended: false,
            headers: Vec::new(),
            unheaded: Vec::new(),
            header_labels: None,
            question_if_empty: None,
            laid_out: !options.no_trim,
            count: 0,
            expansion: Expansion::default(),
            layout: Layout::default(),
            declared: Vec::new(),
            page_sign: None,
            warnings: Vec::new(),
            options: options.clone(),
            edits: None,
            unpacked: None,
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
            let (name, others) = (&choice.name, &choice.others);
            if !found && options.sheet.is_none() {
                let found: Vec<String> = sheet.headers.iter().take(20).map(|header| excerpt(header)).collect();
                let message = message!(sheet_without_columns, name = quoted(&name), found = quoted(&found));
                return Err(ReadError::sheet(message, others.iter().chain([name]).cloned().collect()));
            }
            sheet.note_other_sheets(&choice);
        }
        sheet.options.sheet = Some(choice.name);
        sheet.look_ahead()?;
        Ok(sheet)
    }

    fn delimited(
        file: &TextFile,
        usual: &str,
        options: &ReadOptions,
        rules: Rules,
        is_column: IsColumn,
    ) -> Result<Self> {
        let rows = Delimited::open(file, usual, options, &rules, is_column)?;
        let separator = rows.separator().to_owned();
        let mut sheet = Self::new(rows, options, rules);
        let names_columns = sheet.find_header(is_column)?;
        // UTF-16 without a BOM is valid UTF-8, full of NULs.
        if !names_columns && sheet.headers.iter().any(|header| header.contains('\u{fffd}')) {
            return Err(ReadError::encoding(encoding_named(options.encoding.as_deref())?.name()));
        }
        let header_row = sheet.options.header_row.unwrap_or(0);
        check_row_count(file, &separator, &sheet.rules, header_row)?;
        // The rows that were searched are read again, now that the table's width is known.
        let rows = Delimited::below(file, &separator, &sheet.rules, header_row, sheet.headers.len())?;
        let mut sheet = Self { rows: Box::new(rows), ahead: VecDeque::new(), error_ahead: None, ..sheet };
        sheet.look_ahead()?;
        if options.widths.is_some() {
            return Ok(sheet);
        } else if options.separator.is_none() {
            sheet.check_separator(&separator, names_columns)?;
        }
        if options.quote.is_none() && sheet.laid_out {
            sheet.doubt_quotes();
        }
        sheet.options.separator = Some(separator);
        Ok(sheet)
    }

    fn json(
        file: &TextFile,
        framing: Framing,
        options: &ReadOptions,
        rules: Rules,
        is_column: IsColumn,
    ) -> Result<Self> {
        let mut json = Json::open(file, framing, options.record.as_deref(), &rules, is_column)?;
        if !json.has_arrays()? {
            return Self::keyed(json, options, rules, is_column);
        }
        let columns = options.columns.clone().or_else(|| json.column_names());
        let mut sheet = Self::new(Arrays(json), &ReadOptions { columns, ..options.clone() }, rules);
        sheet.find_header(is_column)?;
        Ok(Self { laid_out: false, ..sheet })
    }

    fn keyed(records: impl Records, options: &ReadOptions, rules: Rules, is_column: IsColumn) -> Result<Self> {
        refuse_columns(options)?;
        let (rows, headers) = Keyed::open(records, options, &rules, is_column)?;
        Ok(Self { headers, laid_out: false, page_sign: rows.page_sign(), ..Self::new(rows, options, rules) })
    }

    fn parquet(path: &Path, options: &ReadOptions, rules: Rules, is_column: IsColumn) -> Result<Self> {
        refuse_columns(options)?;
        let (rows, columns) = Parquet::open(path, &rules, is_column)?;
        let (headers, declared) = columns.into_iter().unzip();
        Ok(Self { headers, declared, laid_out: false, ..Self::new(rows, options, rules) })
    }
}

fn refuse_columns(options: &ReadOptions) -> Result<()> {
    if options.columns.is_none() {
        return Ok(());
    }
    Err(ReadError::option("columns", message!(format_names_columns), message!(columns_option_advice)))
}

impl Sheet {
    /// Asks if one of them seems to go on with this table, or to hold it instead. Otherwise it warns.
    fn note_other_sheets(&mut self, Choice { name, others, candidates }: &Choice) {
        let is_alike = |rows: &[Labels]| match self.header_labels {
            Some(header) => rows.split_last().is_some_and(|(_, above_last)| above_last.contains(&header)),
            None => rows.iter().any(|row| row.count == self.headers.len()),
        };
        let alike: Vec<&String> = candidates.iter().filter(|(_, rows)| is_alike(rows)).map(|it| &it.0).collect();
        if !alike.is_empty() {
            let message = message!(other_sheets_alike, name = quoted(&name), alike = quoted(&alike));
            return self.warnings.push(question(message, [name].into_iter().chain(alike)));
        }
        let message = message!(other_sheets, name = quoted(&name), others = quoted(&others));
        self.warnings.push(Diagnostic::new("other_sheets", message));
        let visible: Vec<&String> = candidates.iter().map(|(name, _)| name).collect();
        let message = message!(sheet_without_rows, name = quoted(&name), visible = quoted(&visible));
        self.question_if_empty = (!visible.is_empty()).then(|| question(message, visible));
    }
}

fn question<'a>(message: Message, sheets: impl IntoIterator<Item = &'a String>) -> Diagnostic {
    let advice = message!(other_sheets_advice);
    let question = Prompt::default().answers(sheets.into_iter().cloned());
    Diagnostic::new("other_sheets", message).settled_by("sheet", advice).ask(question)
}
