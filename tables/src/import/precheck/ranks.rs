//! The order of writing, where it is not that of the items.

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
