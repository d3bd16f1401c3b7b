//! What an import needs of its table, and of the database role.

use waybill_api::{Error, Result};
use waybill_messages::message;

use super::Template;
use crate::catalog::{Column, Table};
use crate::sql;

pub(super) fn check(table: &Table, template: &Template, undoable: bool) -> Result<()> {
    if !matches!(table.kind, 'r' | 'p') {
        return Err(Error::reject(message!(not_a_plain_table, table)));
    }
    let (mode, deletes) = (template.mode, template.deletes());
    let any = |right: fn(&Column) -> bool| table.columns.iter().any(right);
    let can_put_back = table.columns.iter().all(|column| column.can_insert || column.generated);
    let rights = [
        ("INSERT", (!mode.inserts() || any(|column| column.can_insert)) && (!(undoable && deletes) || can_put_back)),
        ("SELECT", (!mode.finds_rows() && !undoable) || table.readable()),
        ("UPDATE", !(mode.updates() || undoable) || any(|column| column.can_update)),
        ("DELETE", !(deletes || (undoable && mode.inserts())) || table.deletable),
    ];
    match sql::list(rights.iter().filter(|(_, held)| !held).map(|(right, _)| right)) {
        lacking if lacking.is_empty() => Ok(()),
        lacking => Err(Error::reject(message!(no_right_to_import, lacking, table = table.quoted()))),
    }
}
