//! The order of writing, where it is not that of the items.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

use crate::import::checked_row::{Removal, Role};

/// Ranks come in bands, each with room for any file's rows.
const BAND: u32 = 1 << 30;

#[derive(Clone, Copy, Default)]
pub(super) struct Ranks {
    /// Whether some removals go first. Only they then have the rank 0, and every other row one of its own.
    pub has_early_removals: bool,
}

impl Ranks {
    /// For a row of the file. `among_parents` is its rank among the rows that refer to rows further down.
    pub fn of_row(self, row: u32, among_parents: u32, role: &Role) -> u32 {
        match (role, among_parents) {
            (Role::Remove(removal), _) => removal.order,
            _ if !self.has_early_removals => among_parents.min(2 * BAND),
            (_, 0) => row.min(BAND),
            _ => BAND + among_parents.min(BAND),
        }
    }

    /// For the `nth` row that a sync has missed.
    pub fn of_missing(self, nth: u32, removal: &Removal) -> u32 {
        match removal {
            Removal { is_early: true, .. } => 0,
            Removal { order: 0, .. } if !self.has_early_removals => 0,
            Removal { order: 0, .. } => 3 * BAND + nth.min(BAND - 1),
            Removal { order, .. } => 3 * BAND + order.min(&(BAND - 1)),
        }
    }
}

/// A rank from 1 for each of so many rows. They keep their order, except that each comes after those that it `follows`.
/// The rows of a cycle share a rank.
pub(super) fn in_order(rows: usize, follows: impl Iterator<Item = (usize, usize)>) -> Vec<u32> {
    let mut graph = DiGraph::<(), ()>::with_capacity(rows, 0);
    (0..rows).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(follows.map(|(row, before)| (NodeIndex::new(row), NodeIndex::new(before))));
    // Neither search recurses, as a chain may be as long as the file.
    let (mut ranks, mut search, mut last) = (vec![0; rows], DfsPostOrder::empty(&graph), 0);
    for root in graph.node_indices() {
        search.move_to(root);
        while let Some(row) = search.next(&graph) {
            last += 1;
            ranks[row.index()] = last;
        }
    }
    if graph.raw_edges().iter().any(|edge| ranks[edge.target().index()] > ranks[edge.source().index()]) {
        for cycle in kosaraju_scc(&graph) {
            let rank = cycle.iter().map(|row| ranks[row.index()]).max().unwrap_or(0);
            cycle.iter().for_each(|row| ranks[row.index()] = rank);
        }
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_moves_up_before_its_child_and_other_rows_keep_their_order() {
        assert_eq!(in_order(5, [(1, 4), (1, 3), (2, 2)].into_iter()), [1, 4, 5, 3, 2]);
    }

    #[test]
    fn a_cycle_shares_one_rank_after_all_that_any_of_it_needs() {
        let ranks = in_order(4, [(0, 1), (1, 0), (0, 3), (2, 1)].into_iter());
        assert!(ranks[3] < ranks[0] && ranks[0] == ranks[1] && ranks[1] < ranks[2], "{ranks:?}");
    }

    #[test]
    fn a_long_cycle_needs_no_stack() {
        let ranks = in_order(100_000, (0..100_000).map(|row| (row, (row + 1) % 100_000)));
        assert!(ranks.iter().all(|rank| *rank == 100_000));
    }

    #[test]
    fn removals_that_make_room_come_first_and_the_others_last_with_children_before_parents() {
        let ranks = Ranks { has_early_removals: true };
        let missing = |is_early, order| ranks.of_missing(1, &Removal { fingerprint: None, is_early, order });
        let rows = [(2, 0), (9, 0), (3, 1), (4, u32::MAX)].map(|(row, rank)| ranks.of_row(row, rank, &Role::Write));
        let all = [&[missing(true, 0)], &rows[..], &[missing(false, 1), missing(false, 2)]].concat();
        assert!(all.is_sorted_by(|one, next| one < next), "{all:?}");
    }
}
