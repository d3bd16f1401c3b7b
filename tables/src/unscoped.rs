//! Keeps a caller's scope from being ignored by a kind that names none.

use waybill_api::{Error, Result, Source};

/// Refuses a caller whose scope has a name that `matters`. When a template is checked, for no owner and with all the
/// names that callers are known to have, it warns.
pub(crate) fn refuse(source: &Source, matters: impl Fn(&str) -> bool, how: &str) -> Result<()> {
    let names: Vec<&String> = source.scope().keys().filter(|name| matters(name)).collect();
    if names.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the kind names no `scope`, and so refuses a caller who is confined by {}: \
         add `scope = {names:?}`{how}, or `scope = []` to share it among all scopes",
        crate::sql::list(&names)
    );
    if !source.owner().is_empty() {
        return Err(Error::reject(message));
    }
    source.warn(message);
    Ok(())
}

/// The same for a table, to which a name matters if one of its columns has it.
pub(crate) fn refuse_for_table<'c>(source: &Source, columns: impl Iterator<Item = &'c String> + Clone) -> Result<()> {
    refuse(source, |name| columns.clone().any(|column| column.to_lowercase() == name.to_lowercase()), "")
}

/// The same for SQL, which may read anything.
pub(crate) fn refuse_for_sql(source: &Source) -> Result<()> {
    refuse(source, |_| true, " and use the values in its SQL")
}
