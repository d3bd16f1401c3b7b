//! Finds the records in a file that is one JSON object, as the answers of most APIs and the dumps of data frames are.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::cursor::Cursor;
use super::value::members;
use crate::read::error::excerpt;
use crate::read::rules::Rules;
use crate::read::text::TextFile;
use crate::read::{IsColumn, ReadError, Result};

/// No more arrays, values and members than these are noted.
const MOST_NOTED: usize = 2000;
const LONGEST_NOTED: usize = 4096;
const LISTED_ARRAYS: usize = 20;
/// The keys under which a document names the columns of rows that are arrays.
const NAMING_KEYS: [&str; 6] = ["columns", "cols", "fields", "headers", "header", "columnNames"];

/// Where a file has its records.
#[derive(Clone)]
pub(super) enum Place {
    Lines,
    /// The array so many bytes into the text.
    Array(u64),
    /// They are the members of the object, each under its id.
    ById {
        has_ids: bool,
    },
    /// Each member of the object is a column.
    ByColumn,
}

#[derive(Default)]
pub(super) struct Document {
    arrays: Vec<Array>,
    /// The values that are reached through objects alone, as JSON under their paths.
    pub values: Vec<(String, String)>,
    top: Vec<Member>,
    has_lines: bool,
}

/// An array that is reached through objects alone.
struct Array {
    /// Its keys from the top, joined by points.
    path: String,
    offset: u64,
    /// The first byte of its first element, and how many keys of that element name columns.
    first: Option<u8>,
    columns: usize,
    /// If it is a list of names.
    names: Vec<String>,
}

/// A member of the outermost object.
#[derive(Default)]
struct Member {
    key: String,
    is_column: bool,
    first_byte: u8,
    inside: Inside,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Inside {
    count: u64,
    /// Of an object's keys.
    digest: u64,
    has_column: bool,
    has_words: bool,
    has_nesting: bool,
}

struct Walk<'a> {
    cursor: Cursor,
    rules: &'a Rules,
    is_column: IsColumn<'a>,
    document: Document,
    scratch: String,
}

impl Document {
    /// `None` unless the file is one whole object.
    pub fn survey(file: &TextFile, rules: &Rules, is_column: IsColumn) -> Result<Option<Self>> {
        let cursor = Cursor::new(file.open()?, 0, rules)?;
        let mut walk = Walk { cursor, rules, is_column, document: Self::default(), scratch: String::new() };
        if !walk.cursor.eat(b'{')? {
            return Ok(None);
        }
        walk.cursor.has_lines = false;
        let is_whole = walk.object("", 1)?.is_some();
        walk.document.has_lines = walk.cursor.has_lines;
        Ok((is_whole && walk.cursor.peek()?.is_none()).then_some(walk.document))
    }

    /// Where the records are, and what is left of the path `record` from there.
    pub fn place<'r>(&self, record: &'r str, may_be_frame: bool, is_column: IsColumn) -> Result<(Place, &'r str)> {
        for array in &self.arrays {
            if let Some(rest) = record.strip_prefix(&array.path).filter(|rest| rest.is_empty() || rest.starts_with('.'))
            {
                return Ok((Place::Array(array.offset), rest.trim_start_matches('.')));
            }
        }
        if let Some(place) = self.frame().filter(|_| may_be_frame) {
            return Ok((place, record));
        }
        let has_rows = self.arrays.iter().any(|array| array.first == Some(b'['));
        let starting = |first| {
            let is_naming = |array: &Array| has_rows && !array.names.is_empty();
            self.arrays.iter().filter(|array| array.first == Some(first) && !is_naming(array)).collect::<Vec<_>>()
        };
        let arrays = [b'{', b'[', b']'].into_iter().map(starting).find(|arrays| !arrays.is_empty()).unwrap_or_default();
        let own = self.top.iter().filter(|member| member.is_column).count();
        let is_better = |array: &&Array| array.columns > own && !is_column(&array.path);
        match arrays[..] {
            _ if !(self.has_lines || own == 0 || arrays.iter().any(is_better)) => Ok((Place::Lines, record)),
            [] => Ok((Place::Lines, record)),
            [array] => Ok((Place::Array(array.offset), record)),
            _ => {
                let keys: Vec<String> = arrays.iter().take(LISTED_ARRAYS).map(|array| excerpt(&array.path)).collect();
                Err(ReadError::option(
                    "record",
                    message!(json_several_keys, keys = quoted(&keys)),
                    message!(json_record_advice),
                ))
            }
        }
    }

    /// A table by column or by id, if the members are alike.
    fn frame(&self) -> Option<Place> {
        let first =
            self.top.first().filter(|first| matches!(first.first_byte, b'{' | b'[') && first.inside.count > 0)?;
        let is_alike =
            |member: &&Member| (member.inside.count, member.inside.digest) == (first.inside.count, first.inside.digest);
        let alike = self.top.iter().filter(is_alike).count();
        let (names_columns, is_object) = (self.top.iter().any(|member| member.is_column), first.first_byte == b'{');
        let is_numbered = self.top.iter().all(|member| member.key.bytes().all(|byte| byte.is_ascii_digit()));
        if self.top.iter().any(|member| member.first_byte != first.first_byte) {
            None
        } else if is_object && !names_columns && (is_numbered || (first.inside.has_column && alike > 1)) {
            Some(Place::ById {
                has_ids: !self.top.iter().zip(0_u64..).all(|(member, index)| member.key == index.to_string()),
            })
        } else {
            let is_flat = self.top.iter().any(|member| !member.inside.has_nesting);
            // One line with words for its inner keys is a record with objects in it.
            let is_indexed = !is_object || !first.inside.has_words || (self.has_lines && alike > 1);
            (alike == self.top.len() && is_flat && is_indexed && self.column_names().is_none())
                .then_some(Place::ByColumn)
        }
    }

    pub fn column_names(&self) -> Option<Vec<String>> {
        let has_rows = self.arrays.iter().any(|array| array.first == Some(b'['));
        self.arrays.iter().find(|array| has_rows && !array.names.is_empty()).map(|array| array.names.clone())
    }
}

impl Walk<'_> {
    /// Reads to the end of an object whose brace has been passed. `None` if it is malformed.
    fn object(&mut self, path: &str, depth: usize) -> Result<Option<Inside>> {
        self.rules.check_depth(depth)?;
        let mut inside = Inside::default();
        while inside.count > 0 || !self.cursor.eat(b'}')? {
            let Some(key) = self.cursor.key(&mut self.scratch)? else { return Ok(None) };
            let is_noted = key.len() <= LONGEST_NOTED && inside.count < MOST_NOTED as u64;
            let is_column = is_noted && depth <= 2 && self.document.top.len() < MOST_NOTED && (self.is_column)(&key);
            let own_path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            let first_byte = self.cursor.peek()?.unwrap_or_default();
            let Some(own) = self.member(own_path, first_byte, depth)? else { return Ok(None) };
            inside.count += 1;
            inside.digest = xxh3_64_with_seed(key.as_bytes(), inside.digest);
            inside.has_column |= is_column;
            inside.has_words |= key.contains(char::is_alphabetic);
            inside.has_nesting |= matches!(first_byte, b'{' | b'[');
            if depth == 1 && is_noted {
                self.document.top.push(Member { key, is_column, first_byte, inside: own });
            }
            if !self.cursor.eat(b',')? {
                return Ok(self.cursor.eat(b'}')?.then_some(inside));
            }
        }
        Ok(Some(inside))
    }

    fn member(&mut self, path: String, first_byte: u8, depth: usize) -> Result<Option<Inside>> {
        if path.len() <= LONGEST_NOTED && self.cursor.eat(b'{')? {
            return self.object(&path, depth + 1);
        } else if path.len() <= LONGEST_NOTED && first_byte == b'[' {
            return self.array(path);
        }
        self.cursor.value(&mut self.scratch, 1)?;
        if self.document.values.len() < MOST_NOTED && self.scratch.len().max(path.len()) <= LONGEST_NOTED {
            self.document.values.push((path, self.scratch.trim().to_owned()));
        }
        Ok(Some(Inside::default()))
    }

    fn array(&mut self, path: String) -> Result<Option<Inside>> {
        let (offset, mut inside) = (self.cursor.position(), Inside::default());
        self.cursor.eat(b'[')?;
        let is_noted = self.document.arrays.len() < MOST_NOTED;
        let is_naming = is_noted && path.rsplit('.').next().is_some_and(|key| NAMING_KEYS.contains(&key));
        let mut array = Array { path, offset, first: self.cursor.peek()?, columns: 0, names: Vec::new() };
        while array.first != Some(b']') && (inside.count == 0 || self.cursor.eat(b',')?) {
            inside.count += 1;
            inside.has_nesting |= matches!(self.cursor.peek()?, Some(b'{' | b'['));
            self.cursor.value(&mut self.scratch, inside.count)?;
            if inside.count == 1 && is_noted && array.first == Some(b'{') {
                let keys = members(&self.scratch).unwrap_or_default();
                array.columns = keys.iter().take(MOST_NOTED).filter(|(key, _)| (self.is_column)(key)).count();
            }
            if is_naming && array.names.len() <= self.rules.limits.columns {
                array.names.push(name_in(&self.scratch).unwrap_or_default());
            }
        }
        self.document.arrays.extend(is_noted.then_some(array));
        Ok(self.cursor.eat(b']')?.then_some(inside))
    }
}

/// A column's name, by itself or in an object that describes the column.
fn name_in(json: &str) -> Option<String> {
    let described = members(json).unwrap_or_default();
    let name = ["name", "id", "label"].iter().find_map(|wanted| described.iter().find(|(key, _)| key == wanted));
    serde_json::from_str(name.map_or(json, |(_, name)| name)).ok().filter(|name: &String| name.len() <= LONGEST_NOTED)
}
