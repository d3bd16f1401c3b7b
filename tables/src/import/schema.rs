//! A table's columns as the row reader takes them.

use waybill_sheets::read::normalize;
use waybill_sheets::rows::Filler;
use waybill_sheets::rows::{ColumnSpec, Presence, Schema};

use super::target::Target;

/// The table's columns, and then the headers that only lookups read.
pub(super) struct Layout {
    pub schema: Schema,
    /// For each column of the table, those of the schema that give its value.
    pub sources: Vec<Vec<usize>>,
}

pub(super) fn of(target: &Target) -> Layout {
    let places = 0..target.table.columns.len();
    let mut columns: Vec<ColumnSpec> = places.clone().map(|place| spec(target, place)).collect();
    let mut sources: Vec<Vec<usize>> = places.clone().map(|place| vec![place]).collect();
    let looked_up_by = |place: &usize| target.is_read(*place) && !target.rules[*place].written.by.is_empty();
    let presences: Vec<(usize, Presence)> = places
        .filter(looked_up_by)
        .map(|place| (place, std::mem::replace(&mut columns[place].presence, Presence::Barred)))
        .collect();
    for (place, presence) in presences {
        let sensitive = columns[place].sensitive;
        let source = |(header, column_type): (String, _)| {
            let is_it = |spec: &ColumnSpec| {
                spec.presence.is_read()
                    && spec.aliases.iter().chain([&spec.name]).any(|it| normalize(it) == normalize(&header))
            };
            let found = columns.iter().position(is_it).unwrap_or_else(|| {
                let (aliases, presence) = (Vec::new(), Presence::Optional);
                let name = header.clone();
                columns.push(ColumnSpec {
                    name,
                    aliases,
                    comment: None,
                    column_type,
                    presence,
                    has_default: false,
                    is_identifier: true,
                    sensitive,
                    keeps_scale: true,
                });
                columns.len() - 1
            });
            if presence.is_needed() {
                columns[found].presence = Presence::Required;
            }
            found
        };
        sources[place] = target.headers(place).into_iter().map(source).collect();
    }
    let is_limited = target.template.listed().is_some() || target.template.mode.deletes_found();
    Layout { schema: Schema { name: target.table.to_string(), is_limited, columns }, sources }
}

fn spec(target: &Target, place: usize) -> ColumnSpec {
    let (column, rules) = (&target.table.columns[place], &target.rules[place]);
    let presence = match target.filler(place) {
        // Whatever a file may set, it must not bring another scope's rows unseen.
        Some(Filler::Scope) => Presence::FilledBy(Filler::Scope),
        _ if target.is_barred(place) => Presence::Barred,
        Some(filler) => Presence::FilledBy(filler),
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
        has_default: column.default.is_some() || rules.default.is_some(),
        is_identifier: target.table.is_identifier(place) || rules.lookup.is_some(),
        sensitive: rules.written.sensitive,
        keeps_scale: rules.written.choices().is_empty(),
    }
}
