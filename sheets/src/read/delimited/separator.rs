//! The separator that a file or its owner names.

use crate::read::text::{Text, TextFile};
use crate::read::{ReadError, Result};
use crate::{ReadOptions, words};

pub(super) fn named(file: &TextFile, options: &ReadOptions) -> Result<Option<u8>> {
    let Some(separator) = options.separator() else { return declared(&mut file.open()?) };
    let unfit = || {
        ReadError::option(
            "separator",
            words!("{separator:?} cannot be the separator", "{separator:?} 不能用作分隔符"),
            words!("use an ASCII mark", "请使用 ASCII 符号"),
        )
    };
    u8::try_from(separator).ok().filter(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte)).map(Some).ok_or_else(unfit)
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
