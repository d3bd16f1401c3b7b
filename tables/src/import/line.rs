//! A row as a line of COPY's text format, which is how items are stored.

use std::borrow::Cow;

/// Starts a field whose cell was empty. COPY's format never holds a bare carriage return.
const BLANK: char = '\r';

/// One field of a line.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value<'a> {
    Null,
    /// An empty cell that takes the column's default.
    Default,
    /// An empty cell that takes this text on insert, and leaves a stored value alone.
    Fallback(Cow<'a, str>),
    /// A cell that leaves a stored value alone. In a new row it is NULL, or takes the column's default.
    Absent {
        takes_default: bool,
    },
    /// A key that a record lacks, which takes the column's default in a new row and erases a stored value.
    Lacking,
    /// A name for which the write must create a row in the table that it is looked up in.
    Uncreated(Cow<'a, str>),
    Text(Cow<'a, str>),
}

impl<'a> Value<'a> {
    pub fn parse(field: &'a str) -> Self {
        match field.strip_prefix(BLANK) {
            Some("") => Self::Default,
            Some("n") => Self::Lacking,
            Some(kind @ ("a" | "b")) => Self::Absent { takes_default: kind == "b" },
            Some(rest) if rest.starts_with('+') => Self::Uncreated(unescape(&rest[1..])),
            Some(rest) => Self::Fallback(unescape(&rest[1..])),
            None if field == "\\N" => Self::Null,
            None => Self::Text(unescape(field)),
        }
    }

    pub fn write(&self, line: &mut String) {
        match self {
            Self::Null => line.push_str("\\N"),
            Self::Default => line.push(BLANK),
            Self::Fallback(text) => {
                line.extend([BLANK, '=']);
                escape(text, line);
            }
            Self::Uncreated(name) => {
                line.extend([BLANK, '+']);
                escape(name, line);
            }
            Self::Absent { .. } | Self::Lacking => line.extend([BLANK, self.flag()]),
            Self::Text(text) => escape(text, line),
        }
    }

    /// How statements learn what kind of value it is.
    pub fn flag(&self) -> char {
        match self {
            Self::Null => 'e',
            Self::Absent { takes_default: false } | Self::Fallback(_) => 'a',
            Self::Absent { takes_default: true } => 'b',
            Self::Default => 'd',
            Self::Lacking => 'n',
            Self::Uncreated(_) => 'c',
            Self::Text(_) => 't',
        }
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Null | Self::Default | Self::Absent { .. } | Self::Lacking | Self::Uncreated(_) => None,
            Self::Fallback(text) | Self::Text(text) => Some(text),
        }
    }
}

pub(crate) fn values(line: &str) -> impl Iterator<Item = Value<'_>> {
    fields(line).map(Value::parse)
}

/// The field at this place. Past the line's end it is NULL.
pub(crate) fn value(line: &str, place: usize) -> Value<'_> {
    field(line, place).map_or(Value::Null, Value::parse)
}

#[inline]
pub(crate) fn field(line: &str, place: usize) -> Option<&str> {
    fields(line).nth(place)
}

pub(crate) fn fields(line: &str) -> Fields<'_> {
    Fields(Some(line))
}

pub(crate) struct Fields<'l>(Option<&'l str>);

impl<'l> Iterator for Fields<'l> {
    type Item = &'l str;

    // Each field of each row passes here, and a call would cost as much as the search.
    #[inline(always)]
    fn next(&mut self) -> Option<&'l str> {
        let text = self.0?;
        let end = waybill_sheets::read::find_near(b'\t', text.as_bytes());
        self.0 = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    }
}

pub(crate) fn with_value(line: &str, place: usize, value: &Value<'_>) -> String {
    let mut changed = String::with_capacity(line.len());
    for (index, field) in line.split('\t').enumerate() {
        if index == place {
            value.write(&mut changed)
        } else {
            changed.push_str(field)
        }
        changed.push('\t');
    }
    changed.pop();
    changed
}

/// These fields as one text, if each has a value.
pub(crate) fn filled_fields<'s>(line: &str, places: &[usize], scratch: &'s mut String) -> Option<&'s str> {
    scratch.clear();
    for place in places {
        scratch.push_str(field(line, *place).filter(|field| *field != "\\N" && !field.starts_with(BLANK))?);
        scratch.push('\t');
    }
    Some(scratch)
}

/// The same where the name of a row that is yet to be created counts as a value.
pub(crate) fn named_fields(line: &str, places: &[usize]) -> Option<String> {
    let is_named = |field: &&str| matches!(Value::parse(field), Value::Text(_) | Value::Uncreated(_));
    places.iter().map(|place| field(line, *place).filter(is_named)).collect::<Option<Vec<_>>>().map(|it| it.join("\t"))
}

pub(crate) fn from_texts<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> String {
    let mut line = String::new();
    for text in texts {
        text.map_or(Value::Null, |text| Value::Text(text.into())).write(&mut line);
        line.push('\t');
    }
    line.pop();
    line
}

/// A line that PostgreSQL has printed, with no more escapes than ours have.
pub(crate) fn respelt(printed: &str) -> String {
    let texts: Vec<Option<Cow<'_, str>>> = values(printed).map(Value::text).collect();
    from_texts(texts.iter().map(Option::as_deref))
}

/// Whether COPY can take the line as it is.
pub(crate) fn is_plain(line: &str) -> bool {
    memchr::memchr(BLANK as u8, line.as_bytes()).is_none()
}

/// Escapes the text that was appended to a line from `start` on.
#[inline]
pub(crate) fn escape_from(start: usize, line: &mut String) {
    if needs_escape(&line[start..]) {
        let text = line.split_off(start);
        escape(&text, line);
    }
}

#[inline]
fn needs_escape(text: &str) -> bool {
    // With no early exit, many bytes are compared at once.
    text.bytes().fold(false, |needs, byte| needs | matches!(byte, b'\\' | b'\t' | b'\n' | b'\r'))
}

fn escape(text: &str, line: &mut String) {
    if !needs_escape(text) {
        return line.push_str(text);
    }
    for char in text.chars() {
        match char {
            '\\' => line.push_str("\\\\"),
            '\t' => line.push_str("\\t"),
            '\n' => line.push_str("\\n"),
            '\r' => line.push_str("\\r"),
            _ => line.push(char),
        }
    }
}

pub(crate) fn unescape(field: &str) -> Cow<'_, str> {
    if !needs_escape(field) {
        return field.into();
    }
    let mut text = String::with_capacity(field.len());
    let mut chars = field.chars();
    while let Some(char) = chars.next() {
        text.push(match char {
            '\\' => match chars.next() {
                Some('t') => '\t',
                Some('n') => '\n',
                Some('r') => '\r',
                // Only PostgreSQL writes these.
                Some('b') => '\x08',
                Some('f') => '\x0c',
                Some('v') => '\x0b',
                _ => '\\',
            },
            _ => char,
        });
    }
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_looks_like_a_mark_stays_text() {
        for text in ["", "\\N", "\\.", "\r", "\r=x", "a\tb\nc\\t", "\\", "宽\\"] {
            let [absent, absent_default] = [false, true].map(|takes_default| Value::Absent { takes_default });
            let written = [
                Value::Text(text.into()),
                Value::Default,
                Value::Fallback(text.into()),
                Value::Uncreated(text.into()),
                Value::Null,
                Value::Lacking,
                absent,
                absent_default,
            ];
            let mut line = String::new();
            for value in &written {
                value.write(&mut line);
                line.push('\t');
            }
            line.pop();
            assert_eq!(values(&line).collect::<Vec<_>>(), written);
            assert!(is_plain(&from_texts([Some(text), None])));
        }
    }
}
