//! Checks of names and other short texts.

use waybill_messages::{Message, message};

use crate::error::{Result, ServiceError};

/// The stored form of a kind's name, which also names a Temporal queue.
pub(crate) fn kind_name(name: &str) -> Result<String, Message> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    if name.is_empty() || name.chars().count() > 64 || !name.chars().all(is_allowed) {
        return Err(message!(name_malformed, name = quoted(&name)));
    }
    Ok(name.to_lowercase())
}

pub(crate) fn check_text(what: Message, text: &str, max_chars: usize) -> Result<()> {
    if text.is_empty() || text.contains('\0') || text.chars().nth(max_chars).is_some() {
        return Err(ServiceError::invalid(message!(text_length, what, max_chars)));
    }
    Ok(())
}
