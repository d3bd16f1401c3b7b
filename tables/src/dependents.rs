//! The rows that refer to a row which is to go, and the order in which the rows of one table can go: children first.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use sqlx::Row;
use sqlx::postgres::PgRow;
use waybill_sheets::problem::Fault;
use xxhash_rust::xxh3::xxh3_128;

use crate::catalog::Referrer;
use crate::sql;

/// What tells a stored row from the others, from a text of its key.
pub(crate) fn id_of(identity: &str) -> u128 {
    xxh3_128(identity.as_bytes())
}

/// The foreign keys to a table whose rows this role can read. A delete, a sync and an undo all inspect rows by them.
#[derive(Clone)]
pub(crate) struct Dependents {
    referrers: Vec<Referrer>,
    /// Makes the fault of a row that the named table refers to.
    fault: fn(String) -> Fault,
}

impl Dependents {
    pub fn new(mut referrers: Vec<Referrer>, fault: fn(String) -> Fault) -> Self {
        referrers.retain(|referrer| referrer.is_readable);
        Self { referrers, fault }
    }

    pub fn pass_over(&mut self, is_passed_over: impl Fn(&Referrer) -> bool) {
        self.referrers.retain(|referrer| !is_passed_over(referrer));
    }

    pub fn is_empty(&self) -> bool {
        self.referrers.is_empty()
    }

    /// Whether a row must be locked while it is looked at, as PostgreSQL would not refuse to delete it.
    pub fn cascade(&self) -> bool {
        self.referrers.iter().any(|referrer| referrer.cascades_deletes)
    }

    /// Whether the table refers to itself, so that its rows must go in an order.
    pub fn has_children(&self) -> bool {
        self.referrers.iter().any(|referrer| referrer.is_self)
    }

    pub fn children_first<T>(&self) -> ChildrenFirst<T> {
        let own = self.referrers.iter().find(|referrer| referrer.is_self);
        ChildrenFirst::new(own.map(|referrer| (self.fault)(referrer.name.clone())))
    }

    /// SQL for the three columns that [`state`](Self::state) reads of the row `t`. The arguments give SQL too: for the
    /// identity of an alias, for whether the row goes, and for whether else the key changes that a table refers to.
    pub fn columns(
        &self,
        identity: impl Fn(&str) -> String,
        goes: &str,
        moves: impl Fn(&Referrer) -> String,
    ) -> String {
        let (mut first_referrer, mut children) = (vec!["NULL::int".to_owned()], vec![sql::text_array([])]);
        for (place, referrer) in self.referrers.iter().enumerate() {
            let (rows, moves) = (referrer.rows(), moves(referrer));
            let matters = if referrer.is_self {
                children.push(format!("CASE WHEN {goes} THEN ARRAY(SELECT {} {rows}) END", identity("c")));
                format!("NOT {goes} AND ({moves})")
            } else {
                format!("({goes} OR {moves})")
            };
            first_referrer.push(format!("CASE WHEN {matters} AND EXISTS (SELECT {rows}) THEN {place} END"));
        }
        format!("{}, coalesce({}), {}", identity("t"), sql::list(first_referrer), sql::join(children, " || "))
    }

    /// From a result that has those columns after its first.
    pub fn state(&self, row: &PgRow) -> sqlx::Result<RowState> {
        let referrer = row.try_get::<Option<i32>, _>(2)?.and_then(|place| self.referrers.get(place as usize));
        let fault = referrer.map(|referrer| (self.fault)(referrer.name.clone()));
        Ok(RowState { id: id_of(row.try_get(1)?), fault, children: ids_in(row, 3)?, takers: Vec::new() })
    }
}

pub(crate) fn ids_in(row: &PgRow, column: usize) -> sqlx::Result<Vec<u128>> {
    Ok(row.try_get::<Vec<String>, _>(column)?.iter().map(|identity| id_of(identity)).collect())
}

/// How a row stands that is to go.
#[derive(Default)]
pub(crate) struct RowState {
    pub id: u128,
    pub fault: Option<Fault>,
    /// The rows of the same table that refer to it.
    pub children: Vec<u128>,
    /// The rows that hold a unique value which it is to get back. If one stays, the write says so.
    pub takers: Vec<u128>,
}

/// A record, and why its row must be left as it is.
pub(crate) type Verdict<T> = (T, Option<Fault>);

pub(crate) struct ChildrenFirst<T> {
    /// The fault of a row whose children stay. `None` for a table that has no such rows, so that nothing is kept.
    referenced: Option<Fault>,
    gone: HashSet<u128>,
    held: Vec<(T, RowState)>,
    failed: Vec<Verdict<T>>,
}

impl<T> ChildrenFirst<T> {
    fn new(referenced: Option<Fault>) -> Self {
        Self { referenced, gone: HashSet::new(), held: Vec::new(), failed: Vec::new() }
    }

    /// The verdict, unless it must wait for records that are yet to come.
    pub fn offer(&mut self, record: T, mut state: RowState) -> Option<Verdict<T>> {
        for others in [&mut state.children, &mut state.takers] {
            others.retain(|other| *other != state.id && !self.gone.contains(other));
        }
        match state.fault {
            _ if self.referenced.is_none() => return Some((record, state.fault)),
            Some(_) => self.failed.push((record, state.fault)),
            None if state.children.is_empty() && state.takers.is_empty() => {
                self.gone.insert(state.id);
                return Some((record, None));
            }
            None => self.held.push((record, state)),
        }
        None
    }

    /// The first of these rows that cannot go together with the others, and why.
    pub fn first_refused(mut self, rows: impl IntoIterator<Item = (T, RowState)>) -> Option<(T, Fault)> {
        let refused = |(record, fault): Verdict<T>| Some((record, fault?));
        let first = rows.into_iter().find_map(|(record, state)| refused(self.offer(record, state)?));
        first.or_else(|| self.finish().flatten().find_map(refused))
    }

    /// For each row its turn, from 1, or why it stays. Rows that refer to each other share a turn.
    pub fn turns(mut self, rows: impl IntoIterator<Item = (T, RowState)>) -> Vec<(T, Result<u32, Fault>)> {
        let at_once: Vec<_> = rows.into_iter().filter_map(|(record, state)| self.offer(record, state)).collect();
        let groups = at_once.into_iter().map(|verdict| vec![verdict]).chain(self.finish());
        let number = |(group, turn): (Vec<Verdict<T>>, u32)| {
            group.into_iter().map(move |(record, fault)| (record, fault.map_or(Ok(turn), Err)))
        };
        groups.zip(1..).flat_map(number).collect()
    }

    /// The verdicts that were held back, in order, with the failures last. A group of several is a cycle, which can
    /// only go in one statement.
    pub fn finish(self) -> impl Iterator<Item = Vec<Verdict<T>>> {
        let Self { referenced, gone, held, failed } = self;
        let places: HashMap<u128, usize> = held.iter().map(|(_, state)| state.id).zip(0..).collect();
        let mut waits = DiGraph::<(), ()>::new();
        let nodes: Vec<_> = held.iter().map(|_| waits.add_node(())).collect();
        let (mut parents, mut staying) = (vec![Vec::new(); held.len()], Vec::new());
        for (place, (_, state)) in held.iter().enumerate() {
            for child in state.children.iter().filter(|child| !gone.contains(child)) {
                match places.get(child) {
                    Some(child) => parents[*child].push(place),
                    None => staying.push(place),
                }
            }
            for other in state.children.iter().chain(&state.takers).filter_map(|other| places.get(other)) {
                waits.add_edge(nodes[place], nodes[*other], ());
            }
        }
        let mut stays = vec![false; held.len()];
        while let Some(place) = staying.pop() {
            if !std::mem::replace(&mut stays[place], true) {
                staying.extend(&parents[place]);
            }
        }

        let mut records: Vec<Option<T>> = held.into_iter().map(|(record, _)| Some(record)).collect();
        let mut take = |place: usize, fault| Some((records[place].take()?, fault));
        let refused: Vec<_> =
            (0..stays.len()).filter(|place| stays[*place]).filter_map(|it| take(it, referenced.clone())).collect();
        let mut groups = Vec::new();
        for mut group in kosaraju_scc(&waits) {
            group.sort();
            groups.push(group.iter().filter_map(|node| take(node.index(), None)).collect::<Vec<_>>());
        }
        groups.retain(|group| !group.is_empty());
        groups.into_iter().chain(refused.into_iter().chain(failed).map(|verdict| vec![verdict]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is its id, with those of its children.
    fn turns(rows: &[(u128, &[u128])]) -> Vec<(u128, Option<u32>)> {
        let state = |(id, children): &(u128, &[u128])| {
            (*id, RowState { id: *id, fault: None, children: children.to_vec(), takers: Vec::new() })
        };
        let mut turns = ChildrenFirst::new(Some(Fault::GoneSince)).turns(rows.iter().map(state));
        turns.sort_by_key(|(id, _)| *id);
        turns.into_iter().map(|(id, turn)| (id, turn.ok())).collect()
    }

    #[test]
    fn children_go_before_their_parents_and_a_cycle_goes_at_once() {
        assert_eq!(turns(&[(1, &[2]), (2, &[3]), (3, &[3])]), [(1, Some(3)), (2, Some(2)), (3, Some(1))]);
        assert_eq!(turns(&[(1, &[2]), (2, &[3]), (3, &[2])]), [(1, Some(2)), (2, Some(1)), (3, Some(1))]);
    }

    #[test]
    fn a_child_that_stays_keeps_all_its_ancestors() {
        assert_eq!(turns(&[(1, &[2, 3]), (2, &[9]), (3, &[])]), [(1, None), (2, None), (3, Some(1))]);
    }
}
