//! Finds the columns of a file for which there is no table yet, with the narrowest types that lose nothing.
//!
//! A first pass goes by the look of each cell. The row reader then has to agree, since it is what an import runs.

mod shape;

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use waybill_messages::Diagnostic;

use self::shape::Shapes;
pub use self::shape::Type;
use crate::problem::shorten;
use crate::read::{Cell, Input, ReadError, Row, RowFault, Sheet, letters, normalize};
use crate::rows::{ColumnSpec, Digest, FirstRows, Matcher, Presence, RowReader, Schema, Value, is_no_value};
use crate::values::ValueOptions;
use crate::{Hint, ReadOptions};

/// So many columns are tried as the key, each with a digest for every row.
const KEY_CANDIDATES: usize = 3;

pub struct Inferred {
    pub columns: Vec<Column>,
    /// A column that has a value of its own in every row.
    pub key: Option<usize>,
    /// The owner's options, and those that an import needs to find these columns.
    pub options: ReadOptions,
    pub warnings: Vec<Diagnostic>,
}

pub struct Column {
    pub name: String,
    /// The header, where the name alone would not match it.
    pub header: Option<String>,
    pub column_type: Type,
    /// Among the file's headers.
    place: usize,
}

pub fn infer(mut input: Input) -> Result<Inferred, ReadError> {
    let given = input.options.clone();
    let mut sheet = match input.open(&|_| false) {
        // No sheet has columns that are not known yet. The one that was tried comes last.
        Err(ref error) if let (Some(Hint::Sheet { sheets }), None) = (error.hint(), &given.sheet) => {
            input.options.sheet = sheets.last().cloned();
            input.open(&|_| false)?
        }
        sheet => sheet?,
    };
    let shapes = shapes(&mut sheet, &input)?;
    // No table is made for rows that may have been misread.
    let is_open = |notice: &&Diagnostic| notice.prompt.is_some() && !given.accepts(&notice.code);
    if let Some(question) = sheet.warnings().iter().find(is_open) {
        return Err(ReadError::asked(crate::with_acceptance(question.clone())));
    }
    let mut columns = columns(sheet.headers(), &shapes, &given);
    let mut warnings = Vec::new();
    for column in &mut columns {
        match sheet.declared(column.place) {
            Some(declared) => column.column_type = Type::declared(declared),
            None => warnings.extend(doubt(column, &shapes[column.place])),
        }
    }
    if columns.is_empty() {
        let message = message!(no_columns_to_create);
        return Err(ReadError::refused(Diagnostic::new("format", message), Hint::Format));
    }
    input.options.headers = mapping(sheet.headers(), &columns, &given);

    loop {
        match confirm(&input, &mut columns) {
            Ok(Some(key)) => {
                let options = ReadOptions { headers: input.options.headers, ..given };
                return Ok(Inferred { columns, key, options, warnings });
            }
            Ok(None) => {}
            Err(ReadError::Refused(mut refusal)) => {
                let Hint::Option { column: Some(name), .. } = &refusal.hint else {
                    return Err(ReadError::Refused(refusal));
                };
                let doubted =
                    columns.iter_mut().find(|column| column.name == *name && column.column_type != Type::Text);
                let Some(column) = doubted else { return Err(ReadError::Refused(refusal)) };
                column.column_type = Type::Text;
                refusal.notice.prompt = None;
                refusal.notice.message = message!(column_is_text, cause = refusal.notice.message);
                warnings.push(refusal.notice);
            }
            Err(error) => return Err(error),
        }
    }
}

/// Says why a column is text, where an option would give it another type.
fn doubt(column: &mut Column, shapes: &Shapes) -> Option<Diagnostic> {
    let name = &column.name;
    if column.column_type == Type::Numeric && shapes.has_only_lone_commas() {
        let message = message!(commas_ambiguous, name);
        let advice = message!(decimal_advice);
        column.column_type = Type::Text;
        return Some(Diagnostic::new("decimal", message).settled_by("decimal", advice));
    }
    let (word, other) = shapes.spoiler().map(|(word, other)| (shorten(word), other.sql()))?;
    let message = message!(text_but_for_word, name, word, other);
    let word = word.replace('\'', r"'\''");
    let advice = message!(null_word_advice, word);
    Some(Diagnostic::new("null_word", message).settled_by("null", advice))
}

fn shapes(sheet: &mut Sheet, input: &Input) -> Result<Vec<Shapes>, ReadError> {
    let (width, mut row) = (sheet.headers().len(), Row::default());
    let mut shapes = vec![Shapes::new(&input.options); width];
    while sheet.read(&mut row)? {
        input.cancellation.check()?;
        let is_within = matches!(row.fault(), Some(RowFault::Unheaded(_))) && row.cells().len() <= width;
        if row.fault().is_none() || is_within {
            let is_value = |(place, _): &(usize, _)| !matches!(row.cell(*place), Cell::Text(text) if is_no_value(text, &input.options));
            shapes.iter_mut().enumerate().filter(is_value).for_each(|(place, shapes)| shapes.see(&row, place));
        }
    }
    Ok(shapes)
}

fn columns(headers: &[String], shapes: &[Shapes], options: &ReadOptions) -> Vec<Column> {
    let mut taken = HashSet::new();
    let column = |(place, (header, shapes)): (usize, (&String, &Shapes))| {
        let letters = letters(place);
        let chosen = options
            .headers
            .iter()
            .find(|(chosen, _)| chosen == header || (*chosen == letters && !headers.contains(chosen)));
        let is_ignored = options.ignore.iter().any(|ignored| normalize(ignored) == normalize(header));
        let wanted = match chosen {
            Some((_, name)) if name.is_empty() => return None,
            Some((_, name)) => name.clone(),
            None if is_ignored || crate::write::is_own_header(header) => return None,
            None if header.is_empty() && shapes.is_empty() => return None,
            None => Some(snake_case(header))
                .filter(|name| !name.is_empty())
                .unwrap_or(format!("column_{}", letters.to_lowercase())),
        };
        let name = unique(&wanted, &mut taken);
        let is_unlike = !header.is_empty() && normalize(header) != normalize(&name);
        let is_alone = headers.iter().filter(|other| *other == header).count() == 1;
        Some(Column {
            header: (is_unlike && is_alone).then(|| header.clone()),
            name,
            column_type: shapes.narrowest(),
            place,
        })
    };
    headers.iter().zip(shapes).enumerate().filter_map(column).collect()
}

/// The owner's mapping, and an entry for each header that would not find its column by itself.
fn mapping(headers: &[String], columns: &[Column], options: &ReadOptions) -> Vec<(String, String)> {
    let (schema, mut mapping) = (schema(columns), options.headers.clone());
    let Ok(matcher) = Matcher::new(&schema, options) else { return mapping };
    for (index, column) in columns.iter().enumerate() {
        let header = &headers[column.place];
        if header.is_empty() || matcher.column(header) != Some(index) {
            let is_alone = !header.is_empty() && headers.iter().filter(|other| *other == header).count() == 1;
            mapping.push((if is_alone { header.clone() } else { letters(column.place) }, column.name.clone()));
        }
    }
    mapping
}

fn schema(columns: &[Column]) -> Schema {
    let spec = |column: &Column| ColumnSpec {
        name: column.name.clone(),
        aliases: Vec::new(),
        comment: column.header.clone(),
        column_type: column.column_type.read_as(),
        presence: Presence::Optional,
        has_default: false,
        is_identifier: false,
        sensitive: false,
        keeps_scale: false,
    };
    Schema { name: message!(new_table).english(), is_limited: false, columns: columns.iter().map(spec).collect() }
}

/// Reads the file as an import would, and widens the columns that fail a cell. If there is none, gives the key.
fn confirm(input: &Input, columns: &mut [Column]) -> Result<Option<Option<usize>>, ReadError> {
    let values = ValueOptions { round: false, local_zone: None, ..input.options.values() };
    let mut rows = RowReader::open(input.clone(), schema(columns), &values)?;
    let mut keys: Vec<(usize, FirstRows)> =
        key_candidates(columns).map(|column| (column, FirstRows::default())).collect();
    let (mut unfit, mut value, mut has_rows) = (vec![false; columns.len()], String::new(), false);
    while rows.advance()? {
        if rows.row().fault().is_some() {
            continue;
        }
        has_rows = true;
        for (column, unfit) in unfit.iter_mut().enumerate() {
            value.clear();
            let read = rows.read(column, &mut value)?;
            rows.check_settled()?;
            *unfit |= matches!(&read, Value::Fault(fault) if !shape::fails_any_type(fault))
                && !matches!(rows.cell(column), Cell::Text(text) if is_no_value(text, &input.options));
            keys.retain_mut(|(key, seen)| {
                *key != column || {
                    let digest = Digest::of(&value, 0);
                    let is_new = read == Value::Text && seen.get(digest).is_none();
                    seen.claim(digest, 0);
                    is_new
                }
            });
        }
    }
    let mut is_settled = true;
    for (column, _) in
        columns.iter_mut().zip(unfit).filter(|(column, unfit)| *unfit && column.column_type != Type::Text)
    {
        (column.column_type, is_settled) = (column.column_type.wider(), false);
    }
    Ok(is_settled.then(|| keys.first().filter(|_| has_rows).map(|(column, _)| *column)))
}

/// The columns that are named like a key, and then the first.
fn key_candidates(columns: &[Column]) -> impl Iterator<Item = usize> {
    let is_named = |column: &usize| {
        let name = &columns[*column].name;
        let ends =
            |ending: &&str| name == ending || name.strip_suffix(ending).is_some_and(|start| start.ends_with('_'));
        ["id", "key", "no", "number", "code", "sku", "uuid"].iter().any(ends) || name.ends_with('号')
    };
    let fit = |column: &usize| matches!(columns[*column].column_type, Type::Bigint | Type::Uuid | Type::Text);
    let named = (0..columns.len()).filter(is_named).filter(fit).take(KEY_CANDIDATES - 1);
    named.chain(Some(0).filter(|first| fit(first) && !is_named(first)))
}

const NAME_BYTES: usize = 63;
/// Every table of PostgreSQL has these.
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/// `Order No.` and `orderNo` become `order_no`. It is empty if the text has no letter or digit.
pub fn snake_case(text: &str) -> String {
    let chars: Vec<char> = text.nfkc().collect();
    let mut name = String::new();
    for (at, c) in chars.iter().copied().enumerate() {
        let is_part = c.is_alphanumeric() || is_combining_mark(c);
        let follows_lower = at > 0 && chars[at - 1].is_lowercase();
        if (!is_part || (c.is_uppercase() && follows_lower)) && !name.is_empty() && !name.ends_with('_') {
            name.push('_');
        }
        name.extend(c.to_lowercase().filter(|_| is_part));
    }
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    cut(&name, NAME_BYTES).to_owned()
}

/// The name, with a number if headers could not tell it from one that is taken.
fn unique(wanted: &str, taken: &mut HashSet<String>) -> String {
    let mut name = if SYSTEM_COLUMNS.contains(&wanted) { format!("{wanted}_") } else { wanted.to_owned() };
    let mut number = 1;
    while !taken.insert(normalize(&name)) {
        number += 1;
        let suffix = format!("_{number}");
        name = format!("{}{suffix}", cut(wanted, NAME_BYTES - suffix.len()));
    }
    name
}

fn cut(name: &str, bytes: usize) -> &str {
    name[..name.floor_char_boundary(bytes)].trim_end_matches('_')
}
