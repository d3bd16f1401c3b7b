//! Finds the records in a JSON document that holds them under a key, as the answers of most APIs do.

use super::error::excerpt;
use super::rules::Rules;
use super::text::TextFile;
use super::{ReadError, Result};
use crate::words;

const LONGEST_KEY: usize = 4096;
const MOST_ARRAYS: usize = 1000;
const LISTED_ARRAYS: usize = 20;

/// An array that is reached through objects alone.
pub(super) struct Array {
    /// Its keys from the top, joined by points.
    pub path: String,
    /// Where it starts in the decoded text.
    pub offset: u64,
    /// The first byte of its first element.
    first: Option<u8>,
    /// How many keys of that element name columns.
    columns: usize,
}

/// The array that holds the rows. `None` if the file is JSON Lines, be it of one line.
///
/// An empty `record` says that it is.
pub(super) fn find(
    file: &TextFile,
    record: Option<&str>,
    rules: &Rules,
    is_column: &dyn Fn(&str) -> bool,
) -> Result<Option<Array>> {
    if record == Some("") {
        return Ok(None);
    }
    let Some(Scan { mut arrays, columns, has_lines, .. }) = scan(file, rules, is_column)? else { return Ok(None) };
    if let Some(named) = arrays.iter().position(|array| Some(array.path.as_str()) == record) {
        return Ok(Some(arrays.swap_remove(named)));
    }
    let has_records = arrays.iter().any(|array| array.first == Some(b'{'));
    arrays.retain(|array| array.first == Some(if has_records { b'{' } else { b']' }));
    let is_better = |array: &Array| array.columns > columns && !is_column(&array.path);
    if arrays.is_empty() || !(has_lines || columns == 0 || arrays.iter().any(is_better)) {
        return Ok(None);
    } else if arrays.len() == 1 {
        return Ok(arrays.pop());
    }
    let keys: Vec<String> = arrays.iter().take(LISTED_ARRAYS).map(|array| excerpt(&array.path)).collect();
    Err(ReadError::option(
        "record",
        words!("the JSON has records under several keys: {keys:?}", "JSON 的多个键下都有记录：{keys:?}"),
        words!("name one with --record", "请用 --record 指定其中之一"),
    ))
}

/// `None` unless the file is one whole object.
fn scan<'a>(file: &TextFile, rules: &Rules, is_column: &'a dyn Fn(&str) -> bool) -> Result<Option<Scan<'a>>> {
    let (open, arrays) = (Vec::new(), Vec::new());
    let mut scan = Scan { is_column, open, arrays, columns: 0, has_lines: false, string: None, is_escaped: false };
    if file.open()?.peek_past_space()? != Some(b'{') {
        return Ok(None);
    }
    let (mut text, mut offset) = (file.open()?, 0);
    while let rest @ [_, ..] = text.rest()?.as_bytes() {
        let end = rest.iter().zip(offset..).position(|(byte, offset)| {
            scan.take(*byte, offset);
            (*byte == b'}' && scan.open.is_empty()) || scan.open.len() > rules.limits.depth.saturating_add(2)
        });
        let length = end.map_or(rest.len(), |end| end + 1);
        text.skip(length);
        offset += length as u64;
        if end.is_some() {
            return Ok((scan.open.is_empty() && text.peek_past_space()?.is_none()).then_some(scan));
        }
    }
    Ok(None)
}

struct Scan<'a> {
    is_column: &'a dyn Fn(&str) -> bool,
    open: Vec<Open>,
    arrays: Vec<Array>,
    /// How many keys of the outermost object name columns.
    columns: usize,
    has_lines: bool,
    /// The open string, with its bytes if it is a key that counts.
    string: Option<Vec<u8>>,
    is_escaped: bool,
}

#[derive(Default)]
struct Open {
    /// The last key of an object.
    key: String,
    awaits_key: bool,
    role: Role,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    /// An object with only objects around it.
    Wrapper,
    /// The last of `arrays`, before its first element.
    NewArray,
    FirstElement,
    #[default]
    Other,
}

impl Scan<'_> {
    fn take(&mut self, byte: u8, offset: u64) {
        if let Some(string) = &mut self.string {
            if (1..LONGEST_KEY).contains(&string.len()) {
                string.push(byte);
            }
            let was_escaped = std::mem::replace(&mut self.is_escaped, false);
            self.is_escaped = !was_escaped && byte == b'\\';
            if !was_escaped && byte == b'"' {
                self.end_string();
            }
            return;
        } else if byte.is_ascii_whitespace() {
            self.has_lines |= byte != b' ' && byte != b'\t' && !self.open.is_empty();
            return;
        }
        let role = self.open.last().map_or(Role::Wrapper, |open| open.role);
        if let (Role::NewArray, Some(open), Some(array)) = (role, self.open.last_mut(), self.arrays.last_mut()) {
            (open.role, array.first) = (Role::Other, Some(byte));
        }
        match (byte, role) {
            (b'"', _) => {
                let is_key = self.open.last_mut().is_some_and(|open| std::mem::take(&mut open.awaits_key));
                self.string = Some(if is_key { vec![b'"'] } else { Vec::new() });
            }
            (b'{', Role::Wrapper) => self.open.push(Open { awaits_key: true, role, ..Open::default() }),
            (b'{', Role::NewArray) => {
                self.open.push(Open { awaits_key: true, role: Role::FirstElement, ..Open::default() })
            }
            (b'[', Role::Wrapper) if self.arrays.len() < MOST_ARRAYS => {
                let path = self.open.iter().map(|open| open.key.as_str()).collect::<Vec<_>>().join(".");
                self.arrays.push(Array { path, offset, first: None, columns: 0 });
                self.open.push(Open { role: Role::NewArray, ..Open::default() });
            }
            (b'{' | b'[', _) => self.open.push(Open::default()),
            (b'}' | b']', _) => drop(self.open.pop()),
            (b',', Role::Wrapper | Role::FirstElement) => {
                self.open.last_mut().into_iter().for_each(|open| open.awaits_key = true)
            }
            _ => {}
        }
    }

    fn end_string(&mut self) {
        let depth = self.open.len();
        let (Some(json), Some(open)) = (self.string.take().filter(|json| !json.is_empty()), self.open.last_mut())
        else {
            return;
        };
        open.key = serde_json::from_slice(&json).unwrap_or_default();
        match (open.role, self.arrays.last_mut()) {
            (Role::FirstElement, Some(array)) => array.columns += usize::from((self.is_column)(&open.key)),
            _ if depth == 1 => self.columns += usize::from((self.is_column)(&open.key)),
            _ => {}
        }
    }
}
