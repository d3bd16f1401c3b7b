//! Keeps a caller's scope from being ignored by a kind that names none.

use waybill_api::{Error, Result, Source};
use waybill_messages::{Message, message};

/// Refuses a caller whose scope has a name that `matters`. When a template is checked, for no owner and with all the
/// names that callers are known to have, it warns.
pub(crate) fn refuse(source: &Source, matters: impl Fn(&str) -> bool, how: Message) -> Result<()> {
    let names: Vec<&String> = source.scope().keys().filter(|name| matters(name)).collect();
    if names.is_empty() {
        return Ok(());
    }
    let message = message!(kind_unscoped, names = crate::sql::list(&names), list = quoted(&names), how);
    let validation = waybill_imports::Validation::of(source);
    if validation.is_of_request() {
        return Err(Error::reject(message));
    }
    validation.findings().warnings.push(message);
    Ok(())
}

/// The same for a table, to which a name matters if one of its columns has it.
pub(crate) fn refuse_for_table<'c>(source: &Source, columns: impl Iterator<Item = &'c String> + Clone) -> Result<()> {
    refuse(
        source,
        |name| columns.clone().any(|column| column.to_lowercase() == name.to_lowercase()),
        Message::default(),
    )
}

/// The same for SQL, which may read anything.
pub(crate) fn refuse_for_sql(source: &Source) -> Result<()> {
    refuse(source, |_| true, message!(use_scope_in_sql))
}
