//! The columns that a file is read into: a table's, then the headers that only lookups and formulas read, and then the
//! same for each child.

use waybill_sheets::read::normalize;
use waybill_sheets::rows::{ColumnSpec, Filler, Presence, Schema};
use waybill_sheets::values::ColumnType;

use super::TEXT;
use super::shaping::Input;
use super::target::Target;

pub(super) struct Layout {
    pub schema: Schema,
    /// For the table, and then for each child.
    pub tables: Vec<Places>,
}

/// Where a table's columns are in the schema.
#[derive(Clone)]
pub(super) struct Places {
    /// Of its first. The others follow, and then those that it has added.
    pub first: usize,
    pub end: usize,
    /// For each of its columns, those that give its value.
    pub sources: Vec<Vec<usize>>,
    /// For each input of its formulas.
    pub inputs: Vec<usize>,
    /// For a child: those that a file must have, if it has any.
    pub needed: Vec<usize>,
}

impl Layout {
    pub fn of(target: &Target) -> Self {
        let mut columns = Vec::new();
        let tables = target.family().map(|target| add(target, &mut columns)).collect();
        let is_limited =
            target.family().any(|it| it.template.listed().is_some()) || target.template.mode.deletes_found();
        Self { schema: Schema { name: target.table.to_string(), is_limited, columns }, tables }
    }

    /// For each column of the schema, those that give its value.
    pub fn sources(&self) -> Vec<Vec<usize>> {
        let of_table = |places: &Places| {
            let added = (places.first + places.sources.len()..places.end).map(|place| vec![place]);
            places.sources.iter().cloned().chain(added).collect::<Vec<_>>()
        };
        self.tables.iter().flat_map(of_table).collect()
    }
}

fn add(target: &Target, columns: &mut Vec<ColumnSpec>) -> Places {
    let (first, places) = (columns.len(), 0..target.table.columns.len());
    for place in places.clone() {
        let mut spec = spec(target, place);
        let is_header = |other: &ColumnSpec| target.rules[place].written.headers.iter().any(|it| is_named(other, it));
        if let Some(other) = columns[..first].iter().position(is_header).filter(|_| spec.presence.is_read()) {
            spec.sensitive |= columns[other].sensitive;
            (columns[other].sensitive, spec.presence) = (spec.sensitive, Presence::SameAs(other));
        }
        columns.push(spec);
    }
    let mut sources: Vec<Vec<usize>> = places.clone().map(|place| vec![first + place]).collect();
    let looked_up_by = |place: &usize| target.is_read(*place) && !target.rules[*place].written.by.is_empty();
    let presences: Vec<(usize, Presence)> = places
        .filter(looked_up_by)
        .map(|place| (place, std::mem::replace(&mut columns[first + place].presence, Presence::Barred)))
        .collect();
    for (place, presence) in presences {
        let (sensitive, presence) = (columns[first + place].sensitive, required_if(presence.is_needed()));
        let source = |(header, column_type)| further(target, columns, header, column_type, presence, sensitive);
        sources[place] = target.headers(place).into_iter().map(source).collect();
    }
    let mut inputs = Vec::new();
    for (nth, input) in target.shaping.inputs.iter().enumerate() {
        let readers = || target.shaping.formulas.iter().filter(|(_, formula)| formula.inputs().any(|it| it == nth));
        let source = match input {
            Input::Cell(column) | Input::Rest(column) => first + column,
            Input::Header(header) => {
                let sensitive = readers().any(|(column, _)| target.rules[*column].written.sensitive);
                let presence = match readers().any(|(column, _)| target.is_required(*column)) {
                    true if target.template.mode.updates() => Presence::RequiredIfNew,
                    is_required => required_if(is_required),
                };
                further(target, columns, header.clone(), TEXT, presence, sensitive)
            }
        };
        for (column, _) in readers() {
            sources[*column].retain(|other| *other != first + column && *other != source);
            sources[*column].push(source);
        }
        inputs.push(source);
    }
    let is_needed = |place: &usize| target.child_name.is_some() && columns[*place].presence.is_needed();
    let needed = (first..columns.len()).filter(is_needed).collect();
    for spec in columns[first..].iter_mut().filter(|spec| target.child_name.is_some() && spec.presence.is_read()) {
        spec.presence = Presence::Optional;
    }
    Places { first, end: columns.len(), sources, inputs, needed }
}

fn required_if(is_required: bool) -> Presence {
    if is_required { Presence::Required } else { Presence::Optional }
}

fn is_named(spec: &ColumnSpec, header: &str) -> bool {
    spec.presence.is_read() && spec.aliases.iter().chain([&spec.name]).any(|it| normalize(it) == normalize(header))
}

/// The place of the column that has this header. It is added if there is none.
fn further(
    target: &Target,
    columns: &mut Vec<ColumnSpec>,
    header: String,
    column_type: ColumnType,
    presence: Presence,
    sensitive: bool,
) -> usize {
    if let Some(place) = columns.iter().position(|spec| is_named(spec, &header)) {
        columns[place].sensitive |= sensitive;
        if presence.is_needed() && target.child_name.is_none() {
            columns[place].presence = presence;
        }
        return place;
    }
    let aliases = target.child_name.iter().map(|_| target.qualified(&header)).collect();
    columns.push(ColumnSpec {
        name: header,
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
}

fn spec(target: &Target, place: usize) -> ColumnSpec {
    let (column, rules) = (&target.table.columns[place], &target.rules[place]);
    let presence = match target.filler(place) {
        // Whatever a file may set, it must not bring another scope's rows unseen.
        Some(Filler::Scope) => Presence::FilledBy(Filler::Scope),
        _ if target.is_barred(place) => Presence::Barred,
        _ if rules.written.rest => Presence::Rest,
        Some(filler) => Presence::FilledBy(filler),
        _ if target.may_await_hook(place) && !target.is_numbered(place) => Presence::Optional,
        _ if target.is_required_if_new(place) => Presence::RequiredIfNew,
        _ if target.is_required(place) => Presence::Required,
        _ if target.is_needed(place) => Presence::Key,
        _ if target.is_numbered(place) => Presence::Numbered,
        _ => Presence::Optional,
    };
    let mut aliases = rules.written.headers.clone();
    if target.child_name.is_some() && presence.is_read() {
        aliases.extend(target.has_own_name(place).then(|| column.name.clone()));
        aliases.extend(rules.written.headers.iter().map(|header| target.qualified(header)));
    }
    ColumnSpec {
        name: target.qualified(&column.name),
        aliases,
        comment: column.comment.clone(),
        column_type: rules.read_as.clone(),
        presence,
        has_default: column.default.is_some() || rules.default.is_some(),
        is_identifier: target.table.is_identifier(place) || rules.lookup.is_some(),
        sensitive: rules.written.sensitive,
        keeps_scale: rules.written.choices().is_empty(),
    }
}
