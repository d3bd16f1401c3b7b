//! Names as people write them, and as SQL needs them.

use sqlx::PgConnection;
use waybill_api::Result;

use super::Table;

/// The user's table that is written so: its name for SQL, and its bare name.
pub(crate) async fn locate(db: &mut PgConnection, written: &str) -> Result<(String, String)> {
    let table = Table::find(db, &split(written).unwrap_or_default()).await?;
    Ok((table.quoted(), table.name))
}

/// Splits `a.b` or `"a.b"."c"` into its parts. `None` if a part is empty or a quote is left open.
pub(crate) fn split(text: &str) -> Option<Vec<String>> {
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut quoted = false;
    let mut chars = text.trim().chars().peekable();
    while let Some(char) = chars.next() {
        match char {
            '\0' => return None,
            '"' if quoted && chars.next_if_eq(&'"').is_some() => part.push('"'),
            '"' => quoted = !quoted,
            '.' if !quoted => parts.push(std::mem::take(&mut part)),
            _ => part.push(char),
        }
    }
    parts.push(part);
    (!quoted && parts.iter().all(|part| !part.is_empty())).then_some(parts)
}
