//! OpenDocument spreadsheets. calamine drops their merged ranges and expands their repeats in memory.

use std::collections::HashSet;
use std::io::BufRead;

use chrono::{NaiveTime, TimeDelta};
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::QName;
use quick_xml::{Reader, XmlVersion};

use super::excel::{iso_date, number};
use super::grid::{HiddenRows, Merge};
use super::mask::Extras;
use super::package::{MOST_INDEX_BYTES, Package};
use super::{Book, Tab, Visit, damaged, malformed, markup, mask, too_many_cells, too_many_names};
use crate::read::expansion::check_workbook;
use crate::read::namespaces::Namespaces;
use crate::read::rules::Rules;
use crate::read::xml::push_entity;
use crate::read::{Cell, ReadError, Result, Row};

/// What is kept for a sheet or a style, besides its name.
const ENTRY_BYTES: u64 = 128;

struct Ods {
    package: Package,
    rules: Rules,
    sheets: Vec<Surveyed>,
}

struct Surveyed {
    name: String,
    visible: bool,
    has_data: bool,
    merges: Vec<Merge>,
    hidden: HiddenRows,
}

/// What the content holds, in document order.
enum Found<'a> {
    Sheet {
        name: String,
        visible: bool,
    },
    /// `times` equal rows from `index` on.
    Rows {
        index: u32,
        times: u32,
        is_hidden: bool,
        runs: &'a [Run],
        values: &'a Row,
    },
}

/// Equal cells side by side. Their value has the run's own index in the row's values.
struct Run {
    column: u32,
    times: u32,
    rows_spanned: u32,
    extras: Extras<'static>,
}

pub(super) fn open(mut package: Package, rules: &Rules) -> Result<Box<dyn Book>> {
    if package.elements("meta-inf/manifest.xml", "encryption-data", []).is_ok_and(|found| !found.is_empty()) {
        return Err(ReadError::password());
    }
    package.survey("content.xml", |bytes| markup::scan(bytes, &[], rules))?;
    package.verify()?;
    let (mut sheets, mut cells) = (Vec::<Surveyed>::new(), 0_u64);
    walk(package.xml("content.xml")?, rules, &mut |found| {
        match (found, sheets.last_mut()) {
            (Found::Sheet { name, visible }, _) => sheets.push(Surveyed {
                name,
                visible,
                has_data: false,
                merges: Vec::new(),
                hidden: HiddenRows::default(),
            }),
            (Found::Rows { index, times, is_hidden, runs, .. }, Some(sheet)) => {
                if is_hidden {
                    sheet.hidden.add(index, times);
                }
                let width: u64 = runs.iter().map(|run| u64::from(run.times.max(1))).sum();
                cells = cells.saturating_add(width.saturating_mul(times.max(1).into()));
                sheet.has_data = true;
                sheet.merges.extend(runs.iter().filter(|run| run.rows_spanned > 1).map(|run| Merge {
                    column: run.column,
                    first_row: index,
                    last_row: index.saturating_add(run.rows_spanned - 1),
                }));
            }
            (Found::Rows { .. }, None) => {}
        }
        if cells > rules.limits.loaded_cells { Err(too_many_cells(rules)) } else { Ok(true) }
    })?;
    Ok(Box::new(Ods { package, rules: rules.clone(), sheets }))
}

impl Book for Ods {
    fn tabs(&self) -> Vec<Tab> {
        self.sheets.iter().map(|sheet| Tab { name: sheet.name.clone(), visible: sheet.visible }).collect()
    }

    fn cells(&mut self, tab: &str, visit: Visit<'_>) -> Result<()> {
        let mut inside = false;
        walk(self.package.xml("content.xml")?, &self.rules, &mut |found| {
            match found {
                Found::Sheet { .. } if inside => return Ok(false),
                Found::Sheet { name, .. } => inside = name == tab,
                Found::Rows { index, times, runs, values, .. } if inside => {
                    for row in index..index.saturating_add(times) {
                        for (run, cell) in runs.iter().zip(values.cells()) {
                            for column in run.column..run.column.saturating_add(run.times) {
                                if !visit(row, column, cell, &run.extras)? {
                                    return Ok(false);
                                }
                            }
                        }
                    }
                }
                Found::Rows { .. } => {}
            }
            Ok(true)
        })
    }

    fn merges(&mut self, tab: &str) -> Result<Vec<Merge>> {
        Ok(self.sheets.iter().find(|sheet| sheet.name == tab).map(|sheet| sheet.merges.clone()).unwrap_or_default())
    }

    fn hidden_rows(&mut self, tab: &str) -> HiddenRows {
        self.sheets.iter().find(|sheet| sheet.name == tab).map(|sheet| sheet.hidden.clone()).unwrap_or_default()
    }

    fn has_data(&mut self, tab: &str) -> bool {
        self.sheets.iter().any(|sheet| sheet.name == tab && sheet.has_data)
    }
}

fn walk(mut xml: Reader<impl BufRead>, rules: &Rules, take: &mut dyn FnMut(Found<'_>) -> Result<bool>) -> Result<()> {
    let (mut buffer, mut inner_buffer, mut text) = (Vec::new(), Vec::new(), String::new());
    let (mut style, mut hidden_styles, mut shown) = (String::new(), HashSet::new(), String::new());
    let (mut index, mut times, mut column, mut is_hidden) = (0_u32, 1, 0_u32, false);
    let (mut runs, mut values) = (Vec::new(), Row::default());
    let (mut depth, mut is_spreadsheet) = (0_usize, false);
    let (mut names, mut name_bytes, mut text_bytes) = (Namespaces::default(), 0, 0_u64);
    loop {
        buffer.clear();
        let mut go_on = true;
        let event = xml.read_event_into(&mut buffer).map_err(damaged)?;
        if let Event::Start(element) = &event {
            names.enter(element)?;
        }
        match event {
            Event::Start(element)
                if matches!(local(&names, element.name(), "table"), "table-cell" | "covered-table-cell") =>
            {
                let (is_shown, is_link) = read_text(&mut xml, &mut names, &mut inner_buffer, &mut text, rules)?;
                // Spelling out a count of spaces takes time, even in a cell that is not read.
                text_bytes += text.len() as u64;
                check_workbook(text_bytes, &rules.limits)?;
                let element = Tag { element: &element, names: &names };
                let repeats = element.count("table", "number-columns-repeated")?;
                shown.clone_from(&text);
                let cell = cell_of(&element, &mut text, is_shown)?;
                // What a merged range covers is hidden.
                if !cell.is_empty() && element.element.local_name().as_ref() == "table-cell" {
                    values.set(runs.len(), cell);
                    let mut extras =
                        Extras { is_link, ..mask::extras_of_shown(cell, shown.get(..256).unwrap_or(&shown)) };
                    element
                        .attribute("table", "formula")?
                        .iter()
                        .for_each(|formula| extras.note_formula(formula, column));
                    runs.push(Run {
                        column,
                        extras,
                        times: repeats,
                        rows_spanned: element.count("table", "number-rows-spanned")?,
                    });
                    if values.text.len() > rules.row_bytes() || runs.len() > 1 << 16 {
                        return Err(rules.row_too_large(u64::from(index) + 1));
                    }
                }
                column = column.saturating_add(repeats);
                names.leave();
            }
            Event::Start(element) => {
                depth += 1;
                let (tag, (prefix, name)) = (Tag { element: &element, names: &names }, names.element(element.name()));
                match (prefix, name) {
                    ("office" | "", "spreadsheet") => is_spreadsheet = true,
                    ("style" | "", "style") => style = tag.attribute("style", "name")?.unwrap_or_default(),
                    ("style" | "", "table-properties")
                        if tag.attribute("table", "display")?.as_deref() == Some("false") =>
                    {
                        name_bytes += ENTRY_BYTES + style.len() as u64;
                        hidden_styles.insert(style.clone());
                    }
                    // A chart's data, and a link's cached copy, are tables too.
                    ("table" | "", "shapes" | "dde-links") => {
                        depth -= 1;
                        xml.read_to_end_into(element.name(), &mut inner_buffer).map_err(damaged)?;
                        names.leave();
                    }
                    ("table" | "", "table") if is_spreadsheet => {
                        index = 0;
                        let name = tag.attribute("table", "name")?.unwrap_or_default();
                        let visible =
                            !tag.attribute("table", "style-name")?.is_some_and(|style| hidden_styles.contains(&style));
                        name_bytes += ENTRY_BYTES + name.len() as u64;
                        go_on = take(Found::Sheet { name, visible })?;
                    }
                    ("table" | "", "table-row") => {
                        (times, column) = (tag.count("table", "number-rows-repeated")?, 0);
                        is_hidden = tag.attribute("table", "visibility")?.is_some_and(|shown| shown != "visible");
                        runs.clear();
                        values.clear(0);
                    }
                    _ => {}
                }
                if name_bytes > MOST_INDEX_BYTES {
                    return Err(too_many_names());
                }
            }
            Event::End(element) => {
                depth = depth.saturating_sub(1);
                if local(&names, element.name(), "table") == "table-row" {
                    go_on =
                        runs.is_empty() || take(Found::Rows { index, times, is_hidden, runs: &runs, values: &values })?;
                    index = index.saturating_add(times);
                    runs.clear();
                }
                names.leave();
            }
            Event::Eof if depth > 0 => return Err(cut_off()),
            Event::Eof => go_on = false,
            _ => {}
        }
        if !go_on {
            return Ok(());
        }
    }
}

/// Reads to the end of a cell, and keeps the text of its own paragraphs: not that of its comment or drawings.
/// Says whether it has any, and whether a link is in them.
fn read_text(
    xml: &mut Reader<impl BufRead>,
    names: &mut Namespaces,
    buffer: &mut Vec<u8>,
    text: &mut String,
    rules: &Rules,
) -> Result<(bool, bool)> {
    text.clear();
    let (mut depth, mut paragraphs, mut in_paragraph, mut is_link) = (0, 0, false, false);
    loop {
        buffer.clear();
        match xml.read_event_into(buffer).map_err(damaged)? {
            Event::Start(element) => {
                depth += 1;
                rules.check_depth(depth)?;
                names.enter(&element)?;
                match local(names, element.name(), "text") {
                    "p" | "h" if depth == 1 => {
                        text.extend((paragraphs > 0).then_some('\n'));
                        (paragraphs, in_paragraph) = (paragraphs + 1, true);
                    }
                    "s" if in_paragraph => {
                        let spaces = Tag { element: &element, names }.count("text", "c")? as usize;
                        text.push_str(&" ".repeat(spaces.min(rules.markup_bytes() + 1)));
                    }
                    "a" if in_paragraph => is_link = true,
                    "tab" if in_paragraph => text.push('\t'),
                    "line-break" if in_paragraph => text.push('\n'),
                    _ => {}
                }
            }
            Event::End(_) if depth == 0 => return Ok((paragraphs > 0, is_link)),
            Event::End(_) => {
                depth -= 1;
                names.leave();
                in_paragraph &= depth > 0;
            }
            Event::Text(part) if in_paragraph => text.push_str(&part.xml10_content()),
            Event::CData(part) if in_paragraph => text.push_str(&part.xml10_content()),
            Event::GeneralRef(entity) if in_paragraph => push_entity(&entity, text).ok_or_else(cut_off)?,
            Event::Eof => return Err(cut_off()),
            _ => {}
        }
        if text.len() > rules.markup_bytes() {
            return Err(rules.cell_too_large(message!(a_cell)));
        }
    }
}

fn cell_of<'a>(element: &Tag<'_>, text: &'a mut String, is_shown: bool) -> Result<Cell<'a>> {
    if element.element.attributes_raw().is_empty() && text.is_empty() {
        return Ok(Cell::Empty);
    }
    let computed = element.attribute("table", "formula")?.is_some();
    if element.attribute("calcext", "value-type")?.as_deref() == Some("error") {
        return Ok(Cell::Error(text));
    }
    let value_type = element.attribute("office", "value-type")?;
    let stored = match value_type.as_deref() {
        Some("error") => return Ok(Cell::Error(text)),
        Some("float" | "percentage" | "currency") => element.attribute("office", "value")?,
        Some(other) => element.attribute("office", &format!("{other}-value"))?,
        None => None,
    };
    let Some(stored) = stored else {
        return Ok(match (text.is_empty(), value_type.as_deref()) {
            (false, _) => Cell::Text(text),
            // A formula that gave "" has no type, but an empty paragraph.
            (true, value_type) if computed && !is_shown && value_type != Some("string") => Cell::Unsaved,
            (true, _) => Cell::Empty,
        });
    };
    // Older writers mark an error only by showing it.
    if computed
        && (text.starts_with("Err:") || (text.starts_with('#') && text.ends_with(['!', '?', 'A'])))
        && *text != stored
    {
        return Ok(Cell::Error(text));
    }
    *text = stored;
    Ok(match value_type.as_deref() {
        Some("float" | "percentage" | "currency") => number(text.trim().parse().unwrap_or(f64::NAN), computed),
        Some("boolean") => Cell::Bool(text.eq_ignore_ascii_case("true") || text == "1"),
        Some("date") => iso_date(text),
        Some("time") => time_of(text).unwrap_or(Cell::Text(text)),
        _ => Cell::Text(text),
    })
}

/// Reads `PT13H05M09.5S`, which stands for a time of day and for elapsed time alike.
fn time_of(text: &str) -> Option<Cell<'static>> {
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |text| (-1.0, text));
    let mut rest = text.strip_prefix('P')?;
    let mut seconds = 0.0;
    for (unit, length) in [('D', 86_400.0), ('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((amount, after)) = rest.split_once(unit) {
            seconds += amount.trim_start_matches('T').parse::<f64>().ok()? * length;
            rest = after;
        }
    }
    rest.is_empty().then(|| match Cell::from_days(sign * seconds / 86_400.0) {
        Cell::Duration(span) if span >= TimeDelta::zero() && span.num_days() == 0 => Cell::Time(NaiveTime::MIN + span),
        cell => cell,
    })
}

/// An element's local name, if it is in the namespace with this usual prefix or in none. Otherwise it is empty.
fn local<'a>(names: &Namespaces, name: QName<'a>, prefix: &str) -> &'a str {
    let (found, local) = names.element(name);
    if found == prefix || found.is_empty() { local } else { "" }
}

/// A start tag, with the namespaces in its scope.
struct Tag<'a> {
    element: &'a BytesStart<'a>,
    names: &'a Namespaces,
}

impl Tag<'_> {
    fn attribute(&self, prefix: &str, name: &str) -> Result<Option<String>> {
        for attribute in self.element.attributes().with_checks(false) {
            let attribute = attribute.map_err(damaged)?;
            if attribute.key.into_inner().ends_with(name) && self.names.attribute(attribute.key) == (prefix, name) {
                return Ok(Some(attribute.normalized_value(XmlVersion::Implicit1_0).map_err(damaged)?.into_owned()));
            }
        }
        Ok(None)
    }

    fn count(&self, prefix: &str, name: &str) -> Result<u32> {
        self.attribute(prefix, name)?.map_or(Ok(1), |count| count.trim().parse().map_err(damaged))
    }
}

fn cut_off() -> ReadError {
    malformed(message!(xml_malformed))
}
