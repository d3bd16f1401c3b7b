//! Rows that repeat a key and do not fail for it.

use std::collections::BTreeSet;

use super::{Fate, Twin, Verdict, or_failed};
use crate::case::{Import, Row};

impl Fate {
    pub(super) fn passed_over(verdict: Verdict) -> Self {
        Self { is_passed_over: true, ..Self::of(verdict) }
    }
}

impl Twin<'_> {
    /// Whether it has the very cells of a row that has loaded.
    pub(super) fn merges(&self, import: &Import, row: &Row, loaded: &[&Row]) -> bool {
        let columns = self.table.columns();
        let is_same = |other: &&Row| {
            columns.iter().filter(|it| import.has(it)).all(|it| other.cell(it.name) == row.cell(it.name))
        };
        import.duplicates == "merge" && !row.cell("id").is_empty() && loaded.iter().any(is_same)
    }

    /// The rows that would load alone, as would a later one of the same thing.
    pub(super) async fn superseded(&mut self, import: &Import, numbers: &BTreeSet<i64>) -> sqlx::Result<BTreeSet<i64>> {
        let (mut superseded, mut things) = (BTreeSet::new(), BTreeSet::new());
        for &number in
            numbers.iter().rev().filter(|no| import.duplicates == "last" && !import.row(**no).cell("id").is_empty())
        {
            let fate = or_failed(self.try_row(import, number, &BTreeSet::new()).await)?;
            self.db.run("ROLLBACK TO row").await?;
            if !fate.is_failed() && !things.insert(import.row(number).cell("thing")) {
                superseded.insert(number);
            }
        }
        Ok(superseded)
    }
}
