//! How the lines of a record stand to the stored rows that refer to its parent.

use std::collections::HashMap;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, Row};
use waybill_api::Result;
use waybill_sheets::problem::Fault;
use xxhash_rust::xxh3::xxh3_128;

use super::incoming::Incoming;
use super::line::{self, Value};
use super::plan::Plan;
use super::removal;
use super::slot::Slot;
use super::version;
use crate::catalog::Referrer;
use crate::dependents::Dependents;
use crate::sql::{self, TextArray, Texts};

/// The most rows of a file that make one record, and the most memory that they take.
pub(crate) const RECORD_ROWS: usize = 10_000;
pub(crate) const RECORD_BYTES: usize = 16 << 20;
/// The most stored rows that are paired at once.
const STORED_ROWS: usize = 200_000;
/// SQL for where the row `t` lies, which holds while it is locked, and for whether it lies at `v.c0`.
pub(super) const PLACE: &str = "t.tableoid || ':' || t.ctid";
pub(crate) const AT_PLACE: &str =
    "t.ctid = split_part(v.c0, ':', 2)::tid AND t.tableoid = split_part(v.c0, ':', 1)::oid";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Child {
    pub name: String,
    pub plan: Plan,
    pub replaces: bool,
    /// The parent's columns to which those of its plan's link refer.
    pub parent_columns: Vec<usize>,
}

/// The values by which a record's rows refer to its stored parent, for each child.
pub(crate) type Links = Vec<Vec<String>>;

/// One record's part in a child table.
#[derive(Clone, Copy)]
pub(crate) struct Branch<'a> {
    pub link: &'a [String],
    /// They have the link in them.
    pub lines: &'a [&'a str],
}

#[derive(Default)]
pub(crate) struct Pairing {
    /// For each line, whether a stored row has its key, or equals it where there is no key.
    pub is_stored: Vec<bool>,
    /// The places of the stored rows that no line has.
    pub surplus: Vec<String>,
}

pub(crate) fn too_large() -> Fault {
    Fault::RecordTooLarge { rows: RECORD_ROWS, megabytes: RECORD_BYTES >> 20 }
}

/// For each line of the plan, the links to its stored row, if it has one. `lock` is a clause such as `FOR UPDATE`.
pub(crate) async fn links(
    tx: &mut PgConnection,
    plan: &Plan,
    lines: &[&str],
    lock: &str,
) -> sqlx::Result<Vec<Option<Links>>> {
    let mut links = vec![None; lines.len()];
    if lines.is_empty() {
        return Ok(links);
    }
    let incoming = Incoming::of_key(plan);
    let referred: Vec<usize> = plan.children.iter().flat_map(|child| child.parent_columns.clone()).collect();
    let statement = incoming.stored_texts(plan.texts(&referred), lock);
    for row in sql::query_with(&statement, &incoming.arrays(lines.iter().copied())).fetch_all(tx).await? {
        let mut texts = row.try_get::<TextArray<'_>, _>(1)?.map(|text| text.map(str::to_owned));
        let link = |child: &Child| texts.by_ref().take(child.parent_columns.len()).collect();
        links[sql::place(&row)?] = plan.children.iter().map(link).collect();
    }
    Ok(links)
}

impl Child {
    /// Whether this is the foreign key by which it refers to its parent.
    pub fn is_link(&self, referrer: &Referrer) -> bool {
        referrer.is(&self.plan.table.name, self.plan.link.iter().map(|column| &self.plan.column(*column).name))
    }

    /// The line with these values in the columns of the link.
    pub fn linked(&self, line: &str, link: &[String]) -> String {
        let mut linked = String::with_capacity(line.len() + 16);
        for (place, field) in line::fields(line).enumerate() {
            let column = self.plan.slots.get(place).map(|slot| slot.column);
            match self.plan.link.iter().position(|linked| Some(*linked) == column) {
                Some(part) => Value::Text(link[part].as_str().into()).write(&mut linked),
                None => linked.push_str(field),
            }
            linked.push('\t');
        }
        linked.pop();
        linked
    }

    /// `None` if the records have too many stored rows for one look. With `lock`, those stay as they are seen.
    pub async fn pair(
        &self,
        tx: &mut PgConnection,
        branches: &[Branch<'_>],
        lock: bool,
    ) -> sqlx::Result<Option<Vec<Pairing>>> {
        let Some(mut stored) = self.stored(tx, branches, lock).await? else { return Ok(None) };
        let (plan, incoming) = (&self.plan, Incoming::new(&self.plan, |_| true));
        // A name that is yet to be created is in no stored row.
        let is_asked = |record: usize, line: &str| {
            !stored[record].is_empty()
                && (self.is_keyed() || !line::values(line).any(|value| matches!(value, Value::Uncreated(_))))
        };
        let lines = branches.iter().enumerate().flat_map(|(record, branch)| {
            branch.lines.iter().enumerate().map(move |(place, line)| (record, place, *line))
        });
        let lines: Vec<(usize, usize, &str)> = lines.filter(|(record, _, line)| is_asked(*record, line)).collect();
        let pairing = |branch: &Branch<'_>| Pairing { is_stored: vec![false; branch.lines.len()], surplus: Vec::new() };
        let mut pairings: Vec<Pairing> = branches.iter().map(pairing).collect();
        if !lines.is_empty() {
            let identity = match self.is_keyed() {
                true => {
                    format!("(SELECT {PLACE} FROM {} t WHERE {} LIMIT 1)", plan.table.quoted(), incoming.same_key())
                }
                false => self.signature(|column| incoming.inserted(column, true)),
            };
            let statement = format!("SELECT v.n, {identity} FROM {}", incoming.relation());
            let query = sql::query_with(&statement, &incoming.arrays(lines.iter().map(|(.., line)| *line)));
            for row in query.fetch_all(tx).await? {
                let (record, place, _) = lines[sql::place(&row)?];
                let alike = row.try_get::<Option<&str>, _>(1)?.and_then(|it| stored[record].get_mut(&digest(it)));
                pairings[record].is_stored[place] = alike.and_then(Vec::pop).is_some();
            }
        }
        for (pairing, stored) in pairings.iter_mut().zip(stored) {
            pairing.surplus = stored.into_values().flatten().collect();
        }
        Ok(Some(pairings))
    }

    /// What refers to its rows. It refuses a delete that could cascade unseen.
    pub async fn dependents(&self, tx: &mut PgConnection) -> Result<Dependents> {
        removal::dependents(&self.plan.table, Referrer::all(tx, &self.plan.table).await?)
    }

    /// For each of these rows, why it cannot be deleted.
    pub async fn obstacles(
        &self,
        tx: &mut PgConnection,
        dependents: &Dependents,
        places: &[&str],
    ) -> sqlx::Result<Vec<Option<Fault>>> {
        let (table, mut faults) = (&self.plan.table, vec![None; places.len()]);
        if dependents.is_empty() || places.is_empty() {
            return Ok(faults);
        }
        let columns = dependents.columns(|alias| format!("{alias}.ctid::text"), "true", |_| "false".into());
        let statement =
            format!("SELECT v.n, {columns} FROM {} JOIN {} t ON {AT_PLACE}", sql::unnest(1), table.quoted());
        for row in sql::query_with(&statement, &[texts(places)]).fetch_all(tx).await? {
            let state = dependents.state(&row)?;
            let has_children = state.children.iter().any(|child| *child != state.id);
            let own = has_children.then(|| Fault::Referenced { table: table.name.clone() });
            faults[sql::place(&row)?] = state.fault.or(own);
        }
        Ok(faults)
    }

    pub fn is_keyed(&self) -> bool {
        self.plan.mode.updates()
    }

    /// For each record, the places of its stored rows by what a line must have to stand for one.
    async fn stored(
        &self,
        tx: &mut PgConnection,
        branches: &[Branch<'_>],
        lock: bool,
    ) -> sqlx::Result<Option<Vec<HashMap<u128, Vec<String>>>>> {
        let (plan, mut stored) = (&self.plan, vec![HashMap::<u128, Vec<String>>::new(); branches.len()]);
        if branches.is_empty() {
            return Ok(Some(stored));
        }
        let values = |part: usize| branches.iter().map(|branch| Some(branch.link[part].as_str().into())).collect();
        let arrays: Vec<Texts<'_>> = (0..plan.link.len()).map(values).collect();
        let refers = plan
            .link
            .iter()
            .map(|column| plan.column(*column))
            .enumerate()
            .map(|(part, column)| column.equality().sql(&column.of("t"), &format!("v.c{part}::{}", column.base)));
        let statement = format!(
            "SELECT v.n, {PLACE}, {} FROM {} JOIN {} t ON {} LIMIT {STORED_ROWS} + 1 {}",
            if self.is_keyed() { PLACE.into() } else { self.signature(|column| plan.column(column).of("t")) },
            sql::unnest(arrays.len()),
            plan.table.quoted(),
            sql::all(refers),
            if lock && plan.table.columns.iter().any(|column| column.can_update) { "FOR UPDATE OF t" } else { "" }
        );
        let (mut rows, mut count) = (sql::query_with(&statement, &arrays).fetch(tx), 0);
        while let Some(row) = rows.try_next().await? {
            stored[sql::place(&row)?].entry(digest(row.try_get(2)?)).or_default().push(row.try_get(1)?);
            count += 1;
        }
        Ok((count <= STORED_ROWS).then_some(stored))
    }

    /// SQL for a digest of all that a file says of a row.
    fn signature(&self, value: impl Fn(usize) -> String) -> String {
        let is_told = |slot: &&Slot| {
            !slot.is_audit && (slot.is_given() || slot.formula.as_ref().is_some_and(|it| !it.is_for_insert))
        };
        let columns: Vec<usize> = self.plan.slots.iter().filter(is_told).map(|slot| slot.column).collect();
        version::digest(&self.plan.table, &columns, 32, self.plan.has_other_styles, value)
    }
}

pub(crate) fn texts<'a>(places: &[&'a str]) -> Texts<'a> {
    places.iter().map(|place| Some((*place).into())).collect()
}

fn digest(identity: &str) -> u128 {
    xxh3_128(identity.as_bytes())
}
