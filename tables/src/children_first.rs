//! Puts the rows of a table that refers to itself in an order in which they can go: children first.

use std::collections::{HashMap, HashSet};

use waybill_sheets::problem::Fault;

/// How a row stands that is to go.
pub(crate) struct RowState {
    pub id: u128,
    pub fault: Option<Fault>,
    /// The rows of the same table that refer to it.
    pub children: Vec<u128>,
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
        state.children.retain(|child| *child != state.id && !self.gone.contains(child));
        match state.fault {
            _ if self.referenced.is_none() => return Some((record, state.fault)),
            Some(_) => self.failed.push((record, state.fault)),
            None if state.children.is_empty() => {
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
        first.or_else(|| self.finish().find_map(|(verdict, _)| refused(verdict)))
    }

    /// For each row its turn, from 1, or why it stays. Rows that refer to each other share the last turn.
    pub fn turns(mut self, rows: impl IntoIterator<Item = (T, RowState)>) -> Vec<(T, Result<u32, Fault>)> {
        let at_once = rows.into_iter().filter_map(|(record, state)| self.offer(record, state));
        let at_once: Vec<_> = at_once.map(|verdict| (verdict, false)).collect();
        let mut turn = 1;
        let number = |((record, fault), is_in_cycle): (Verdict<T>, bool)| {
            let own = turn;
            turn += u32::from(!is_in_cycle);
            (record, fault.map_or(Ok(own), Err))
        };
        at_once.into_iter().chain(self.finish()).map(number).collect()
    }

    /// The verdicts that were held back, with the failures last. Each comes with whether it waits for a cycle.
    pub fn finish(self) -> impl Iterator<Item = (Verdict<T>, bool)> {
        let Self { referenced, gone, held, failed } = self;
        let ids: HashSet<u128> = held.iter().map(|(_, state)| state.id).collect();
        let (mut parents, mut waits) = (HashMap::<u128, Vec<usize>>::new(), vec![0_usize; held.len()]);
        for (place, (_, state)) in held.iter().enumerate() {
            for child in state.children.iter().filter(|child| !gone.contains(child)) {
                parents.entry(*child).or_default().push(place);
                waits[place] += 1;
            }
        }
        let parents_of = |place: usize| parents.get(&held[place].1.id).into_iter().flatten().copied();

        let mut stays = vec![false; held.len()];
        let outsiders = parents.iter().filter(|(child, _)| !ids.contains(child));
        let mut staying: Vec<usize> = outsiders.flat_map(|(_, places)| places).copied().collect();
        while let Some(place) = staying.pop() {
            if !std::mem::replace(&mut stays[place], true) {
                staying.extend(parents_of(place));
            }
        }

        let mut order: Vec<usize> = (0..held.len()).filter(|place| waits[*place] == 0).collect();
        let mut next = 0;
        while let Some(place) = order.get(next).copied() {
            for parent in parents_of(place) {
                waits[parent] -= 1;
                order.extend((waits[parent] == 0).then_some(parent));
            }
            next += 1;
        }
        // What is left stays, or is a cycle, which can only go in one statement.
        order.extend((0..held.len()).filter(|place| waits[*place] > 0));
        order.sort_by_key(|place| stays[*place]);
        let mut records: Vec<Option<T>> = held.into_iter().map(|(record, _)| Some(record)).collect();
        let verdict = move |place: usize| {
            Some(((records[place].take()?, referenced.clone().filter(|_| stays[place])), waits[place] > 0))
        };
        order.into_iter().filter_map(verdict).chain(failed.into_iter().map(|verdict| (verdict, false)))
    }
}
