//! Learns a struct's fields from its `Deserialize`: by what it asks for, and by which samples it takes.

use std::iter::once;

use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Value, json};
use waybill_api::Result;
use waybill_sheets::read::normalize;
use waybill_sheets::rows::{ColumnSpec, Presence, Schema};
use waybill_sheets::values::ColumnType;
use waybill_sheets::write::BlankColumn;

use super::introspect::{Asked, Introspector, identity};
use super::shape::{Misfit, Shape, TEXT, fill};
use crate::parts::mistake;

/// Types that are spelt as text, each with a value that those after it refuse.
const SPELT: [(ColumnType, &str); 6] = [
    (TEXT, "x"),
    (ColumnType::Timestamp(6), "2024-01-31T12:30:00"),
    (ColumnType::Date, "2024-01-31"),
    (ColumnType::Time(6), "12:30:00"),
    (ColumnType::Numeric(None), "-1.5"),
    (ColumnType::Uuid, "00000000-0000-4000-8000-000000000000"),
];
const INSTANT: &str = "2024-01-31T12:30:00Z";

pub(super) struct Members {
    pub members: Vec<Member>,
}

pub(super) struct Member {
    pub name: &'static str,
    /// Its name and aliases.
    spellings: Vec<&'static str>,
    pub shape: Shape,
    /// Whether it is known that the struct cannot do without it.
    pub required: bool,
    pub sensitive: bool,
    /// A value that it takes, if one was found.
    sample: Option<Value>,
}

impl Members {
    pub fn of<T: DeserializeOwned>(sensitive: &[String]) -> Result<Self> {
        let Err(Asked::Struct(names)) = T::deserialize(Introspector) else {
            return Err(mistake(message!(struct_needed)));
        };
        let (mut members, mut identities) = (Vec::<Member>::new(), Vec::new());
        for spelling in names {
            let identity = identity::<T>(spelling);
            if let Some(index) = identities.iter().position(|other| identity.is_some() && *other == identity) {
                members[index].spellings.push(spelling);
                continue;
            }
            let (shape, sample) = shape_of::<T>(spelling);
            // Given twice, an alias is refused under its field's own name.
            let name = match fill::<T>(sample.iter().chain(&sample).map(|sample| (*spelling, sample.clone()))) {
                Err(Misfit::Repeated(name)) => name,
                _ => spelling,
            };
            let spellings = vec![*spelling];
            members.push(Member { name, spellings, shape, required: false, sensitive: false, sample });
            identities.push(identity);
        }
        // It stops at a field that takes no sample. Only the rows can show what else is required.
        loop {
            let required = members.iter().filter(|member| member.required);
            let given = required.filter_map(|member| Some((member.name, member.sample.clone()?)));
            let Err(Misfit::Missing(name)) = fill::<T>(given) else { break };
            let is_next = |member: &&mut Member| member.is_spelt(name) && !member.required;
            let Some(member) = members.iter_mut().find(is_next) else { break };
            (member.name, member.required) = (name, true);
        }
        for name in sensitive {
            let member = members.iter_mut().find(|member| member.is_spelt(name));
            member.ok_or_else(|| mistake(message!(sensitive_not_a_field, name)))?.sensitive = true;
        }
        Ok(Self { members })
    }

    /// The place of the member of this name or alias.
    pub fn position(&self, name: &str) -> Option<usize> {
        let exact = self.members.iter().position(|member| member.name == name);
        exact.or_else(|| self.members.iter().position(|member| member.is_spelt(name)))
    }

    pub fn blank_columns(&self) -> Vec<BlankColumn> {
        let column = |column: ColumnSpec| BlankColumn {
            header: column.name,
            column_type: column.column_type,
            required: column.presence.is_needed(),
            choices: Vec::new(),
            hint: None,
        };
        self.schema(false).columns.into_iter().map(column).collect()
    }

    /// The columns that a file is read into. Instants are read as times only if a zone is named for them.
    pub fn schema(&self, has_zone: bool) -> Schema {
        let spec = |member: &Member| ColumnSpec {
            name: member.name.to_owned(),
            aliases: member
                .spellings
                .iter()
                .filter(|spelling| **spelling != member.name)
                .map(|spelling| (*spelling).to_owned())
                .collect(),
            comment: None,
            column_type: member.shape.column_type(has_zone),
            presence: if member.required { Presence::Required } else { Presence::Optional },
            has_default: false,
            is_identifier: false,
            sensitive: member.sensitive,
            keeps_scale: true,
        };
        Schema {
            name: message!(this_import).english(),
            is_limited: false,
            columns: self.members.iter().map(spec).collect(),
        }
    }
}

impl Member {
    fn is_spelt(&self, name: &str) -> bool {
        self.spellings.iter().any(|spelling| normalize(spelling) == normalize(name))
    }
}

fn shape_of<T: DeserializeOwned>(name: &'static str) -> (Shape, Option<Value>) {
    let takes = |value: &Value| !matches!(fill::<T>([(name, value.clone())]), Err(Misfit::Value { .. }));
    let (shape, sample) = match T::deserialize(MapDeserializer::new(once((name, Introspector)))) {
        Err(Asked::Integer { min, max }) => (Shape::Integer { min, max }, json!(1)),
        Err(Asked::Float) => (Shape::Typed(ColumnType::Double), json!(1.0)),
        Err(Asked::Boolean) => (Shape::Typed(ColumnType::Boolean), json!(true)),
        Err(Asked::Enum(labels)) => {
            let choices = labels.iter().map(|label| (*label).to_owned()).collect();
            (Shape::Typed(ColumnType::Enum(choices)), json!(labels.first()))
        }
        Err(Asked::List) => (Shape::Typed(ColumnType::Json), json!([])),
        Err(Asked::Map | Asked::Struct(_)) => (Shape::Typed(ColumnType::Json), json!({})),
        asked => match SPELT.into_iter().find(|(_, sample)| takes(&json!(sample))) {
            Some((TEXT, sample)) if matches!(asked, Err(Asked::Any)) => (Shape::Any, json!(sample)),
            Some((column_type, sample)) => (Shape::Typed(column_type), json!(sample)),
            None if matches!(asked, Err(Asked::Any)) => (Shape::Any, json!(1)),
            None if takes(&json!(INSTANT)) => (Shape::Instant, json!(INSTANT)),
            None => (Shape::Typed(TEXT), json!(INSTANT)),
        },
    };
    (shape, [sample, Value::Null].into_iter().find(takes))
}
