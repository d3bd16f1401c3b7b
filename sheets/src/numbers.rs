//! A set of item numbers. Most are long runs, so it holds ranges.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Run>", into = "Vec<Run>")]
pub struct Numbers(Vec<Range<i64>>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Run {
    One(i64),
    Several(Range<i64>),
}

impl Numbers {
    pub fn contains(&self, no: i64) -> bool {
        self.0.get(self.0.partition_point(|range| range.end <= no)).is_some_and(|range| range.contains(&no))
    }

    pub fn count(&self) -> i64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Ascending, with gaps between them.
    pub fn ranges(&self) -> &[Range<i64>] {
        &self.0
    }

    pub fn add_all(&mut self, other: Self) {
        self.0.extend(other.0);
        self.join();
    }

    fn join(&mut self) {
        self.0.sort_by_key(|range| range.start);
        self.0.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
    }
}

impl Extend<i64> for Numbers {
    fn extend<I: IntoIterator<Item = i64>>(&mut self, numbers: I) {
        let mut is_sorted = true;
        for no in numbers {
            match self.0.last_mut() {
                Some(last) if last.end == no => last.end = no.saturating_add(1),
                last => {
                    is_sorted &= last.is_none_or(|last| last.end < no);
                    self.0.push(no..no.saturating_add(1));
                }
            }
        }
        if !is_sorted {
            self.join();
        }
    }
}

impl From<Vec<Run>> for Numbers {
    fn from(runs: Vec<Run>) -> Self {
        let range = |run| match run {
            Run::One(no) => no..no.saturating_add(1),
            Run::Several(range) => range,
        };
        let mut numbers = Self(runs.into_iter().map(range).collect());
        numbers.join();
        numbers
    }
}

impl From<Numbers> for Vec<Run> {
    fn from(numbers: Numbers) -> Self {
        let run =
            |range: Range<i64>| if range.end - range.start == 1 { Run::One(range.start) } else { Run::Several(range) };
        numbers.0.into_iter().map(run).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_join_into_runs_in_any_order_and_are_read_from_a_plain_list() {
        let mut numbers: Numbers = serde_json::from_str("[2, 3, 9]").unwrap();
        numbers.extend([12, 4, 3, 11]);
        assert_eq!(numbers.ranges(), [2..5, 9..10, 11..13]);
        assert_eq!((numbers.count(), numbers.contains(4), numbers.contains(5)), (6, true, false));
        assert_eq!(serde_json::from_value::<Numbers>(serde_json::json!(numbers)).unwrap(), numbers);
    }
}
