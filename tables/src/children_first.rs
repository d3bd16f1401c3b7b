//! Puts the rows of a table that refers to itself in an order in which they can go: children first.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use waybill_sheets::problem::Fault;

/// How a row stands that is to go.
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
    pub fn new(referenced: Option<Fault>) -> Self {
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
