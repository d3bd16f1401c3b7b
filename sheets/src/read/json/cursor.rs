//! Walks JSON text value by value, without parsing the values or holding more than one.

use memchr::memchr2;

use crate::read::Result;
use crate::read::rules::Rules;
use crate::read::text::Text;

pub(super) struct Cursor {
    text: Text,
    rules: Rules,
    /// Whether a line end has been passed.
    pub has_lines: bool,
}

impl Cursor {
    /// Starts so many bytes into the text.
    pub fn new(mut text: Text, mut offset: u64, rules: &Rules) -> Result<Self> {
        while let skipped @ 1.. = offset.min(text.rest()?.len() as u64) {
            text.skip(skipped as usize);
            offset -= skipped;
        }
        Ok(Self { text, rules: rules.clone(), has_lines: false })
    }

    pub fn position(&self) -> u64 {
        self.text.position()
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        while let Some(space) = self.text.peek()?.filter(u8::is_ascii_whitespace) {
            self.has_lines |= matches!(space, b'\n' | b'\r');
            self.text.skip(1);
        }
        self.text.peek()
    }

    pub fn eat(&mut self, byte: u8) -> Result<bool> {
        self.peek()?;
        self.text.eat(byte)
    }

    /// Copies the value that stands here, up to the mark that ends it. `number` is its record's, for a message.
    pub fn value(&mut self, into: &mut String, number: u64) -> Result<()> {
        let (mut nesting, most) = (Nesting::default(), self.rules.limits.depth);
        self.copy(into, number, |bytes| {
            bytes.iter().position(|byte| nesting.ends_value(*byte) || nesting.deepest > most)
        })?;
        self.has_lines |= nesting.has_lines;
        self.rules.check_depth(nesting.deepest)
    }

    /// The key that stands here, with its colon passed. `None` if there is none.
    pub fn key(&mut self, scratch: &mut String) -> Result<Option<String>> {
        self.value(scratch, 1)?;
        Ok(if self.eat(b':')? { serde_json::from_str(scratch).ok() } else { None })
    }

    /// Copies the next line, and says whether there was one.
    pub fn line(&mut self, into: &mut String, number: u64) -> Result<bool> {
        if self.text.peek()?.is_none() {
            return Ok(false);
        }
        self.copy(into, number, |bytes| memchr2(b'\n', b'\r', bytes))?;
        self.text.eat(b'\r')?;
        self.text.eat(b'\n')?;
        Ok(true)
    }

    /// Copies text up to the byte that `find_end` picks in one of its blocks.
    fn copy(&mut self, into: &mut String, number: u64, mut find_end: impl FnMut(&[u8]) -> Option<usize>) -> Result<()> {
        into.clear();
        loop {
            let rest = self.text.rest()?;
            let end = find_end(rest.as_bytes());
            let length = end.unwrap_or(rest.len());
            into.push_str(&rest[..length]);
            self.text.skip(length);
            if into.len() > self.rules.row_bytes() {
                return Err(self.rules.row_too_large(number));
            } else if end.is_some() || length == 0 {
                return Ok(());
            }
        }
    }
}

/// How deeply a value is nested.
pub(super) fn depth(json: &str) -> usize {
    let mut nesting = Nesting::default();
    json.bytes().for_each(|byte| _ = nesting.ends_value(byte));
    nesting.deepest
}

/// Follows brackets and strings, byte by byte.
#[derive(Default)]
struct Nesting {
    depth: usize,
    deepest: usize,
    in_string: bool,
    escaped: bool,
    has_lines: bool,
}

impl Nesting {
    #[inline]
    fn ends_value(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b',' | b':' | b']' | b'}' if self.depth == 0 => return true,
            b']' | b'}' => self.depth -= 1,
            b'[' | b'{' => {
                self.depth += 1;
                self.deepest = self.deepest.max(self.depth);
            }
            b'\n' | b'\r' => self.has_lines = true,
            _ => {}
        }
        false
    }
}
