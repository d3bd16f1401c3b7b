//! Finds the rows for which a statement fails, by trying it on parts of them, in order.

use std::ops::Range;

/// Chooses the parts. Each starts at the first row that has no result.
pub(crate) struct Bisector {
    left: Range<usize>,
    /// The end of the shortest part that is known to fail, and whether its last row is suspected.
    failing: Option<(usize, bool)>,
    /// Where the last trouble ended, once there was one.
    calm_since: Option<usize>,
    /// The rows between the last two troubles.
    gap: usize,
}

impl Bisector {
    pub fn new(rows: usize) -> Self {
        Self { left: 0..rows, failing: None, calm_since: None, gap: 0 }
    }

    /// `None` once each row has its result.
    pub fn next_part(&self) -> Option<Range<usize>> {
        let start = self.left.start;
        let length = match (self.failing, self.calm_since) {
            (Some((end, true)), _) => end - 1 - start,
            (Some((end, false)), _) => (end - start) / 2,
            // Rows beyond the next refused one are sent in vain.
            (None, Some(since)) => 2 * self.gap.max(start - since),
            (None, None) => self.left.len(),
        };
        Some(start..self.left.end.min(start + length.max(1))).filter(|part| !part.is_empty())
    }

    pub fn passed(&mut self, part: Range<usize>) {
        self.left.start = part.end;
        if self.failing.is_some_and(|(end, _)| end == part.end) {
            self.calm();
        }
    }

    /// `suspect` is the place in the part of the row that is probably at fault.
    pub fn failed(&mut self, part: Range<usize>, suspect: Option<usize>) {
        match suspect.filter(|suspect| *suspect < part.len()) {
            _ if part.len() == 1 => {
                self.left.start = part.end;
                self.calm();
            }
            Some(suspect) => self.failing = Some((part.start + suspect + 1, true)),
            None => self.failing = Some((part.end, false)),
        }
    }

    fn calm(&mut self) {
        self.gap = self.left.start - 1 - self.calm_since.unwrap_or(0);
        (self.failing, self.calm_since) = (None, Some(self.left.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows that fail alone, and the statements that it takes to find them.
    fn search(rows: usize, is_bad: fn(usize) -> bool, suspect: fn(usize) -> Option<usize>) -> (Vec<usize>, usize) {
        let (mut search, mut failed, mut statements) = (Bisector::new(rows), Vec::new(), 0);
        while let Some(part) = search.next_part() {
            statements += 1;
            match part.clone().position(is_bad) {
                Some(place) => {
                    failed.extend((part.len() == 1).then_some(part.start));
                    search.failed(part, suspect(place));
                }
                None => search.passed(part),
            }
        }
        (failed, statements)
    }

    #[test]
    fn each_refused_row_is_found_whether_the_suspect_is_right_wrong_or_unknown() {
        let bad: Vec<usize> = (50..1000).step_by(100).collect();
        assert_eq!(search(1000, |row| row % 100 == 50, Some), (bad.clone(), 31));
        let (failed, statements) = search(1000, |row| row % 100 == 50, |_| None);
        assert!(failed == bad && statements < 110, "{statements}");
        assert_eq!(search(1000, |row| row % 100 == 50, |place| Some(place / 2 + 3)).0, bad);
    }

    #[test]
    fn rows_that_all_fail_take_a_statement_each() {
        assert_eq!(search(100, |_| true, Some), (Vec::from_iter(0..100), 101));
    }
}
