//! JSON Lines, and a JSON array of objects, which may stand under a key. One record is in memory at a time.

use std::borrow::Cow;
use std::fmt;

use memchr::memchr2;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::error::excerpt;
use super::keyed::{Field, Records, not_records};
use super::rules::Rules;
use super::text::{Text, TextFile};
use super::{Cell, ReadError, Result};
use crate::{Words, words};

/// A member takes many times its bytes in memory. So many can only be repeats, or too many columns.
const MOST_MEMBERS: usize = 1 << 18;

pub(super) struct Json {
    text: Text,
    rules: Rules,
    layout: Layout,
    /// Whether the array stands inside a document, whose rest is known to be whole.
    is_wrapped: bool,
    record: String,
    number: u64,
}

#[derive(PartialEq)]
enum Layout {
    Lines,
    Array,
    ClosedArray,
}

impl Json {
    pub fn lines(file: &TextFile, rules: &Rules) -> Result<Self> {
        let (text, record) = (file.open()?, String::new());
        Ok(Self { text, rules: rules.clone(), layout: Layout::Lines, is_wrapped: false, record, number: 0 })
    }

    /// The array starts so many bytes into the decoded text.
    pub fn array(file: &TextFile, mut offset: u64, rules: &Rules) -> Result<Self> {
        let mut json = Self { is_wrapped: offset > 0, ..Self::lines(file, rules)? };
        while let skipped @ 1.. = offset.min(json.text.rest()?.len() as u64) {
            json.text.skip(skipped as usize);
            offset -= skipped;
        }
        json.text.peek_past_space()?;
        json.text.eat(b'[')?;
        json.text.peek_past_space()?;
        json.layout = if json.text.eat(b']')? { Layout::ClosedArray } else { Layout::Array };
        Ok(json)
    }

    /// Copies text up to the byte that `find_end` picks in one of its blocks, and gives that byte.
    fn copy(&mut self, mut find_end: impl FnMut(&[u8]) -> Option<usize>) -> Result<Option<u8>> {
        self.number += 1;
        self.record.clear();
        loop {
            let rest = self.text.rest()?;
            let (length, end) =
                find_end(rest.as_bytes()).map_or((rest.len(), None), |at| (at, Some(rest.as_bytes()[at])));
            self.record.push_str(&rest[..length]);
            self.text.skip(length + usize::from(end.is_some()));
            if self.record.len() > self.rules.row_bytes() {
                return Err(self.rules.row_too_large(self.number));
            }
            if end.is_some() || length == 0 {
                return Ok(end);
            }
        }
    }

    fn next_line(&mut self) -> Result<bool> {
        while self.text.peek()?.is_some() {
            if self.copy(|bytes| memchr2(b'\n', b'\r', bytes))? == Some(b'\r') {
                self.text.eat(b'\n')?;
            }
            if !self.record.trim().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn next_element(&mut self) -> Result<bool> {
        let (mut nesting, most) = (Nesting::default(), self.rules.limits.depth);
        let end =
            self.copy(|bytes| bytes.iter().position(|byte| nesting.ends_value(*byte) || nesting.deepest > most))?;
        self.rules.check_depth(nesting.deepest)?;
        match end {
            Some(b',') => {}
            Some(b']') => self.layout = Layout::ClosedArray,
            _ => return Err(damaged(self.number, "the array is never closed")),
        }
        Ok(true)
    }
}

impl Records for Json {
    const IS_JSON: bool = true;

    fn advance(&mut self) -> Result<Option<u64>> {
        let found = match self.layout {
            Layout::Lines => self.next_line()?,
            Layout::Array => self.next_element()?,
            Layout::ClosedArray if self.is_wrapped || self.text.peek_past_space()?.is_none() => false,
            Layout::ClosedArray => return Err(damaged(self.number, "text follows the end of the array")),
        };
        Ok(found.then_some(self.number))
    }

    fn fields(&mut self, field: Field<'_>) -> Result<Option<Words>> {
        let members = match serde_json::from_str::<Members>(self.record.trim()) {
            Ok(Members(members)) => members,
            // The library's message would quote the value, which may be sensitive.
            Err(error) if error.is_data() => return Ok(Some(words!("it is not a JSON object", "它不是 JSON 对象"))),
            // The inner lines of an indented document would pass for records.
            Err(error) if error.is_eof() && self.number == 1 && self.record.trim_end().ends_with(['{', '[', ',']) => {
                return Err(not_records("its first object goes on over several lines"));
            }
            Err(error) if self.layout == Layout::Lines => return Ok(Some(cause(&error))),
            Err(_) if self.record.trim().is_empty() => {
                return Err(damaged(self.number, "a comma has no record after it"));
            }
            // In an array nothing says where the next record starts.
            Err(error) => return Err(damaged(self.number, &cause(&error).english)),
        };
        let is_cut = members.len() > MOST_MEMBERS;
        for (Str(key), value) in members {
            let json = value.get();
            match json.as_bytes().first() {
                Some(b'"') => match serde_json::from_str(json) {
                    Ok(Str(text)) => field(&key, Cell::Text(&text))?,
                    Err(error) => return Ok(Some(cause(&error))),
                },
                Some(b'{' | b'[') => {
                    let mut nesting = Nesting::default();
                    json.bytes().for_each(|byte| _ = nesting.ends_value(byte));
                    self.rules.check_depth(nesting.deepest + 1)?;
                    field(&key, Cell::Json(json))?;
                }
                Some(b'n') => field(&key, Cell::Empty)?,
                Some(b't' | b'f') => field(&key, Cell::Bool(json == "true"))?,
                _ => field(&key, Cell::Decimal(json))?,
            }
        }
        Ok(is_cut.then(|| words!("it has over {MOST_MEMBERS} fields", "它有超过 {MOST_MEMBERS} 个字段")))
    }
}

fn damaged(number: u64, cause: &str) -> ReadError {
    ReadError::unreadable(format!("the JSON is damaged at record {number}: {cause}"))
}

/// The library counts lines from the record's start, which would mislead.
fn cause(error: &serde_json::Error) -> Words {
    let message = error.to_string();
    let cause = excerpt(message.split(" at line ").next().unwrap_or(&message));
    words!("invalid JSON ({cause})", "JSON 无效（{cause}）")
}

/// Follows brackets and strings, byte by byte.
#[derive(Default)]
struct Nesting {
    depth: usize,
    deepest: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    fn ends_value(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b',' | b']' | b'}' if self.depth == 0 => return true,
            b']' | b'}' => self.depth -= 1,
            b'[' | b'{' => {
                self.depth += 1;
                self.deepest = self.deepest.max(self.depth);
            }
            _ => {}
        }
        false
    }
}

#[derive(Deserialize)]
struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, repeats included, with numbers as they were written.
struct Members<'a>(Vec<(Str<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            if self.0.len() <= MOST_MEMBERS {
                self.0.push(member);
            }
        }
        Ok(self)
    }
}
