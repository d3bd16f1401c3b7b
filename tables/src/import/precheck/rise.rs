//! Files are often sorted by their keys, and a key that is greater than all before it repeats none.

use waybill_sheets::rows::{Digest, FirstRows};

/// Whether the values of one unique index have risen all along, as texts or as numbers do.
#[derive(Clone, Default)]
pub(super) struct Rise {
    last: Option<String>,
    has_fallen_as_text: bool,
    has_fallen_as_number: bool,
}

impl Rise {
    #[inline]
    pub fn note(&mut self, value: &str) {
        match &mut self.last {
            Some(last) => {
                let as_text = value.cmp(last);
                self.has_fallen_as_text |= as_text.is_le();
                self.has_fallen_as_number |= value.len().cmp(&last.len()).then(as_text).is_le();
                last.clear();
                last.push_str(value);
            }
            None => self.last = Some(value.to_owned()),
        }
    }

    pub fn end(&mut self) {
        (self.has_fallen_as_text, self.has_fallen_as_number) = (true, true);
    }

    pub fn holds(&self) -> bool {
        !(self.has_fallen_as_text && self.has_fallen_as_number)
    }
}

/// Claims that nobody has had to look up yet. In a list they take half the memory, and miss no cache.
#[derive(Default)]
pub(super) struct Unfiled(Vec<Vec<(Digest, u32)>>);

impl Unfiled {
    pub fn add(&mut self, claims: Vec<(Digest, u32)>) {
        self.0.push(claims);
    }

    pub fn file_in(&mut self, first_rows: &mut FirstRows) {
        self.0.drain(..).flatten().for_each(|(digest, row)| first_rows.claim(digest, row));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rises(values: &[&str]) -> bool {
        let mut rise = Rise::default();
        values.iter().for_each(|value| rise.note(value));
        rise.holds()
    }

    #[test]
    fn values_rise_in_one_order_throughout() {
        assert!(rises(&["", "ab", "b"]) && rises(&["9", "10", "11"]));
        assert!(!rises(&["a", "a"]) && !rises(&["b", "a"]));
        // Each step rises in one of the orders, and yet the first value comes again.
        assert!(!rises(&["9", "10", "9"]));
    }
}
