//! Splits the CSV that `COPY` gives. The `csv` crate cannot tell its NULL from its empty string.

use std::borrow::Cow;

/// A field as `COPY` wrote it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Field<'a> {
    /// Its offset in the text, after the opening quote if it has one.
    pub start: usize,
    /// With the quotes inside it still doubled.
    pub content: &'a str,
    pub quoted: bool,
}

impl<'a> Field<'a> {
    /// `None` for NULL.
    pub fn value(self) -> Option<Cow<'a, str>> {
        match self.content {
            "" if !self.quoted => None,
            text if self.quoted && text.contains('"') => Some(text.replace("\"\"", "\"").into()),
            text => Some(text.into()),
        }
    }
}

/// The fields of whole records, one record after another.
pub(super) fn fields(text: &str, separator: u8) -> impl Iterator<Item = Field<'_>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let quoted = *bytes.get(at)? == b'"';
        let start = at + usize::from(quoted);
        let mut end = start;
        if quoted {
            loop {
                end += memchr::memchr(b'"', &bytes[end..])?;
                if bytes.get(end + 1) != Some(&b'"') {
                    break;
                }
                end += 2;
            }
        } else {
            end += bytes[start..].iter().position(|byte| *byte == separator || *byte == b'\n')?;
        }
        at = end + usize::from(quoted) + 1;
        Some(Field { start, content: &text[start..end], quoted })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_the_empty_string_and_quoted_marks_are_told_apart() {
        let values: Vec<_> = fields(",\"\",é\n\"\"\"a\"\",\n\",b,\n\n", b',').map(Field::value).collect();
        let expected = [None, Some(""), Some("é"), Some("\"a\",\n"), Some("b"), None, None];
        assert_eq!(values.iter().map(Option::as_deref).collect::<Vec<_>>(), expected);
    }
}
