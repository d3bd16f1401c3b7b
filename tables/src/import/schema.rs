//! A table's columns as the row reader takes them.

use waybill_sheets::rows::{ColumnSpec, Filler, Presence, Schema, Subject};

use super::target::Target;

pub(super) fn of(target: &Target) -> Schema {
    let spec = |place: usize| {
        let (column, rules) = (&target.table.columns[place], &target.rules[place]);
        let presence = match () {
            _ if target.is_barred(place) => Presence::Barred,
            _ if column.generated => Presence::FilledBy(Filler::Database),
            _ if target.scope.contains(&place) => Presence::FilledBy(Filler::Scope),
            _ if target.is_required_if_new(place) => Presence::RequiredIfNew,
            _ if target.is_required(place) => Presence::Required,
            _ if target.is_needed(place) => Presence::Key,
            _ if target.is_numbered(place) => Presence::Numbered,
            _ => Presence::Optional,
        };
        ColumnSpec {
            name: column.name.clone(),
            aliases: rules.written.headers.clone(),
            comment: column.comment.clone(),
            column_type: rules.read_as.clone(),
            presence,
            sensitive: rules.written.sensitive,
            keeps_scale: rules.written.choices().is_empty(),
        }
    };
    let subject = Subject::Table { name: target.table.to_string(), is_limited: target.template.only.is_some() };
    Schema { subject, columns: (0..target.table.columns.len()).map(spec).collect() }
}
