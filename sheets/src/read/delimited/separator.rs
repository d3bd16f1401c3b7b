//! The separator that a file or its owner names.

use crate::read::text::{Text, TextFile};
use crate::read::{ReadError, Result};
use crate::{Quote, ReadOptions, words};

pub(super) fn named(file: &TextFile, options: &ReadOptions) -> Result<Option<String>> {
    let Some(separator) = options.separator() else {
        return Ok(declared(&mut file.open()?)?.map(|byte| char::from(byte).into()));
    };
    let quote = if options.quote == Some(Quote::Single) { '\'' } else { '"' };
    if separator.is_empty() || separator.contains([quote, '\r', '\n']) {
        return Err(ReadError::option(
            "separator",
            words!("{separator:?} cannot be the separator", "{separator:?} 不能用作分隔符"),
            words!("use a mark that is no quote and no line end", "请使用引号和换行之外的符号"),
        ));
    }
    Ok(Some(separator.to_owned()))
}

/// Reads a first line such as `sep=;`, which a spreadsheet does not show as a row.
pub(super) fn declared(text: &mut Text) -> Result<Option<u8>> {
    let rest = text.rest()?;
    let line = &rest[..rest.find(['\r', '\n']).unwrap_or(rest.len())];
    let Some((key, [separator, padding @ ..])) = line.trim_matches('"').as_bytes().split_at_checked(4) else {
        return Ok(None);
    };
    let is_padding = padding.iter().all(|byte| byte == separator || b" \"".contains(byte));
    if !key.eq_ignore_ascii_case(b"sep=") || !separator.is_ascii() || *separator == b'"' || !is_padding {
        return Ok(None);
    }
    let (separator, length) = (*separator, line.len());
    text.skip(length);
    text.eat(b'\r')?;
    text.eat(b'\n')?;
    Ok(Some(separator))
}
