//! Formats whose records name their own fields. Any record may bring a new one, so a first pass collects them.

mod lists;
mod nested;

use std::collections::HashMap;

use waybill_messages::Message;

use self::lists::Listed;
pub(super) use self::nested::{Nested, Outer};
use super::error::excerpt;
use super::header::text_of;
use super::rules::Rules;
use super::{Cell, IsColumn, Mark, ReadError, Result, Row, RowFault, Rows, json, normalize};
use crate::ReadOptions;
use crate::problem::shorten;

pub(super) type Field<'a> = &'a mut dyn FnMut(&str, Cell<'_>) -> Result<()>;

pub(super) trait Records: Send + 'static {
    /// Whether text stands in quotes, and so differs from `null`.
    const IS_JSON: bool;

    /// Moves to the next record and gives its number.
    fn advance(&mut self) -> Result<Option<u64>>;

    /// Passes on that record's fields. If it is malformed, says how.
    fn fields(&mut self, field: Field<'_>) -> Result<Option<Message>>;

    /// The values around that record. They are complete once the file has been read through and restarted.
    fn outer(&self) -> &Outer;

    /// How many things the file has listed so far, as it would count them itself.
    fn listed(&self) -> u64;

    fn restart(&mut self) -> Result<()>;
}

pub(super) struct Keyed<R> {
    records: Listed<R>,
    rules: Rules,
    keys: Keys,
    nested: Nested,
    /// For each of the last columns, its key among the values around the records.
    outer: Vec<usize>,
    wanted: Vec<bool>,
    /// For each column, the last record that had it.
    seen_in: Vec<u64>,
    lacks_keys: bool,
    page_sign: Option<String>,
}

#[derive(Default)]
pub(super) struct Keys {
    pub names: Vec<String>,
    columns: HashMap<String, usize>,
    /// Records mostly keep one order, which saves hashing.
    likely: usize,
}

impl Keys {
    pub fn find(&mut self, key: &str) -> Option<usize> {
        let is_likely = self.names.get(self.likely).is_some_and(|name| name == key);
        let column = if is_likely { self.likely } else { *self.columns.get(key)? };
        self.likely = (column + 1) % self.names.len();
        Some(column)
    }

    pub fn add(&mut self, key: &str, rules: &Rules) -> Result<()> {
        rules.check_column(self.names.len())?;
        if key.len() > 4096 {
            return Err(ReadError::unreadable(message!(field_name_too_long)));
        }
        self.columns.insert(key.to_owned(), self.names.len());
        self.names.push(key.to_owned());
        Ok(())
    }
}

impl<R: Records> Keyed<R> {
    pub fn open(records: R, options: &ReadOptions, rules: &Rules, is_column: IsColumn) -> Result<(Self, Vec<String>)> {
        let (keys, nested, outer, wanted, seen_in) = Default::default();
        let mut keyed = Self {
            records: Listed::new(records, &rules.lists),
            rules: rules.clone(),
            keys,
            nested,
            outer,
            wanted,
            seen_in,
            lacks_keys: false,
            page_sign: None,
        };
        // An object may turn out to have a column in it after it was taken for one cell.
        if keyed.collect_keys(is_column)? {
            keyed.keys = Keys::default();
            keyed.records.restart()?;
            keyed.collect_keys(is_column)?;
        }
        for header in keyed.records.headers_of_empty(&keyed.keys.names) {
            keyed.keys.add(&header, rules)?;
            keyed.lacks_keys = true;
        }
        let mut headers: Vec<String> = keyed.keys.names.iter().map(|key| text_of(Cell::Text(key))).collect();
        let is_mapped = |header: &str| options.headers.iter().any(|(mapped, _)| mapped == header);
        for (key, header) in keyed.records.outer().headers(&headers, is_column, &is_mapped) {
            if !keyed.keys.names.is_empty() {
                rules.check_column(headers.len())?;
                keyed.outer.push(key);
                keyed.lacks_keys = true;
                headers.push(text_of(Cell::Text(&header)));
            }
        }
        keyed.page_sign = sign(&keyed.records.outer().of_document().collect::<Vec<_>>(), keyed.records.listed());
        keyed.wanted = headers.iter().map(|header| is_column(header)).collect();
        keyed.seen_in = vec![0; headers.len()];
        keyed.records.restart()?;
        Ok((keyed, headers))
    }

    pub fn page_sign(&self) -> Option<String> {
        self.page_sign.clone()
    }

    /// Says whether an object was opened after the first record.
    fn collect_keys(&mut self, is_column: IsColumn) -> Result<bool> {
        let Self { records, rules, keys, nested, .. } = self;
        let (mut count, mut fields, mut first_fault, mut opened) = (0, 0, None, 0);
        while records.advance()?.is_some() {
            count += 1;
            rules.check_rows(count)?;
            let fault = records.fields(&mut |key, cell| {
                if let Cell::Json(json) = cell {
                    nested.explore(key, json, is_column);
                }
                let noted = nested.flatten(key, cell, &mut |key, _| {
                    fields += 1;
                    if keys.find(key).is_none() { keys.add(key, rules) } else { Ok(()) }
                });
                noted.map(drop)
            })?;
            first_fault = first_fault.or(fault);
            opened = if count == 1 { nested.opened() } else { opened };
        }
        if let Some(fault) = first_fault.filter(|_| keys.names.is_empty()) {
            return Err(not_records(fault));
        }
        self.lacks_keys = fields != count * keys.names.len() as u64;
        Ok(nested.opened() > opened)
    }
}

impl<R: Records> Rows for Keyed<R> {
    fn lacks_keys(&self) -> bool {
        self.lacks_keys
    }

    fn next(&mut self, row: &mut Row) -> Result<bool> {
        let Self { records, rules, keys, nested, outer, wanted, seen_in, .. } = self;
        let put = |row: &mut Row, column, cell: Cell<'_>| {
            if R::IS_JSON { json::value::put(row, column, cell, rules) } else { rules.put(row, column, cell) }
        };
        while let Some(number) = records.advance()? {
            row.clear(number);
            let mut inner_fault = None;
            let fault = records.fields(&mut |key, cell| {
                let fault = nested.flatten(key, cell, &mut |key, cell| {
                    // Only an object that is `null` can name a path that the first pass has not met.
                    let Some(column) = keys.find(key) else {
                        return if cell.is_empty() {
                            Ok(())
                        } else {
                            Err(ReadError::unreadable(message!(file_changed_meanwhile)))
                        };
                    };
                    if std::mem::replace(&mut seen_in[column], number) != number {
                        return put(row, column, cell);
                    } else if wanted[column] {
                        let key = excerpt(key);
                        row.fault = Some(RowFault::Malformed(message!(key_given_twice, key)));
                    }
                    Ok(())
                })?;
                inner_fault = inner_fault.take().or(fault);
                Ok(())
            })?;
            if let Some(fault) = fault.or(inner_fault) {
                row.fault = Some(RowFault::Malformed(fault));
            }
            // In a dump, a record of NULLs is a row.
            if row.is_blank() && !rules.no_trim {
                continue;
            }
            for (column, key) in (keys.names.len()..).zip(&*outer) {
                if let Some(cell) = records.outer().value(*key) {
                    seen_in[column] = number;
                    put(row, column, cell)?;
                }
            }
            let absent = (0..seen_in.len()).filter(|column| seen_in[*column] != number);
            let absent = absent.filter(|column| !keys.names.get(*column).is_some_and(|key| records.implies(key)));
            absent.for_each(|column| row.add_mark(column, Mark::Absent, ""));
            return Ok(true);
        }
        Ok(false)
    }
}

pub(super) fn not_records(cause: Message) -> ReadError {
    ReadError::unreadable(message!(not_json_records, cause))
}

/// As [`normalize`] spells them.
const MORE: &str = "hasmore hasnext hasnextpage hasprevious haspreviouspage more morerecords moreresults truncated \
    istruncated incompleteresults exceededtransferlimit";
const LAST: &str = "done last islast lastpage islastpage";
const LINKS: &str = "next nextpage nextlink nexturl nextpageurl nextpagetoken nexttoken nextcursor nextoffset \
    nextrecordsurl continuationtoken prev previous prevpage previouspage";
const COUNTS: &str = "count totalcount totalresults totalitems totalrecords totalsize totalelements totalrows numfound";
const PAGES: &str = "page currentpage pagenumber pages totalpages pagecount lastpage";
const OFFSETS: &str = "offset skip startat";
/// Beside one of these, `total` counts records. Elsewhere it may be an amount.
const SIZES: &str = "page limit perpage pagesize maxresults offset skip startat";

/// The first of a document's values that says so, where it lists so many records.
fn sign(values: &[(&str, String)], listed: u64) -> Option<String> {
    let is_among = |words: &str, key: &str| words.split(' ').any(|word| word == normalize(key));
    let last_key = |path: &'_ str| path.rsplit('.').next().unwrap_or_default().to_owned();
    let is_paged = values.iter().any(|(path, _)| is_among(SIZES, &last_key(path)));
    let says_so = |(path, value): &&(&str, String)| {
        let (key, number) = (last_key(path), value.parse::<u64>().ok());
        let is_link = is_among(LINKS, &key) || path.split('.').any(|key| key == "next");
        (value == "true" && is_among(MORE, &key))
            || (value == "false" && is_among(LAST, &key))
            || (is_link && !matches!(value.as_str(), "" | "false" | "0" | "-1"))
            || (number > Some(listed) && (is_among(COUNTS, &key) || (is_paged && is_among("total", &key))))
            || (number > Some(1) && is_among(PAGES, &key))
            || (number > Some(0) && is_among(OFFSETS, &key))
    };
    // A link may hold a token.
    let shown =
        |value: &str| if value.len() < 10 && !value.contains(['/', '=']) { value.to_owned() } else { "…".into() };
    values.iter().find(says_so).map(|(path, value)| format!("{}: {}", shorten(path), shown(value)))
}
