//! Tells a total from a record by several signs, of which none is enough alone.

use std::collections::VecDeque;

use crate::read::footer::{self, Label};
use crate::read::look::{Look, Looks};
use crate::read::{Cell, Mark, Row};

/// A label stands in one of so many first columns.
const LABEL_COLUMNS: usize = 4;
/// How many earlier totals a total may reach back over, and how many names of groups are remembered.
const REMEMBERED: usize = 16;
const SIGNS_NEEDED: u8 = 3;

/// What a row's own cells suggest.
#[derive(Clone, Copy)]
pub(super) enum Suspicion<'a> {
    /// Its first value is a label.
    Labelled(Label<'a>),
    /// A later one is.
    LabelledLater,
    /// It has a formula, and either the row above has none there, or this row has fewer values.
    Computed,
    /// It has numbers alone, after an empty cell.
    Unlabelled,
}

#[inline]
pub(super) fn suspect(row: &Row) -> Option<Suspicion<'_>> {
    let cells = row.cells().skip_while(Cell::is_empty).take(LABEL_COLUMNS).enumerate();
    for (place, cell) in cells {
        if let Cell::Text(text) = cell
            && let Some(label) = footer::label(text)
        {
            return Some(if place == 0 { Suspicion::Labelled(label) } else { Suspicion::LabelledLater });
        }
    }
    let is_number = |cell: Cell<'_>| cell.is_empty() || Look::of(cell) == Look::Number;
    (row.cell(0).is_empty() && row.cells().all(is_number)).then_some(Suspicion::Unlabelled)
}

/// The sums of the rows so far.
#[derive(Default)]
pub(super) struct Sums {
    now: Vec<Sum>,
    /// The rows whose numbers may be missing from any column.
    lost: u64,
    /// The label of the last subtotal that added up, without its group's name.
    wording: Option<String>,
    /// As they stood at the last totals and blank lines.
    marks: VecDeque<Vec<Sum>>,
    /// The last first values that differed from the one before, and the row above.
    names: VecDeque<String>,
    above: Row,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    /// With a decimal point, and with a decimal comma.
    values: [f64; 2],
    numbers: u64,
    /// The cells that are neither numbers nor empty.
    others: u64,
}

impl Sums {
    /// Adds a row that is no total.
    pub fn add(&mut self, row: &Row) {
        if self.above.number + 1 < row.number {
            self.mark();
        }
        self.now.resize(self.now.len().max(row.slots.len()), Sum { others: self.lost, ..Sum::default() });
        for (sum, cell) in self.now.iter_mut().zip(row.cells()) {
            match numbers(cell) {
                Some(values) => {
                    sum.values = [sum.values[0] + values[0], sum.values[1] + values[1]];
                    sum.numbers += 1;
                }
                None => sum.others += u64::from(!cell.is_empty()),
            }
        }
        if row.fault.is_some() {
            self.lose_row();
        }
        if let Some(Cell::Text(name)) = row.cells().find(|cell| !cell.is_empty())
            && row.filled() == 1
        {
            self.names.truncate(REMEMBERED);
            self.names.push_front(name.chars().take(100).collect());
        }
        self.above.number = row.number;
        self.above.text.clone_from(&row.text);
        self.above.slots.clone_from(&row.slots);
    }

    /// Notes a row that is no record, and so ends a group.
    pub fn pass(&mut self, row: &Row, is_total: bool) {
        let adds_up = |least_rows| self.count_runs(row, |sum, value| sum.numbers >= least_rows && sum.gives(value)) > 0;
        match is_total.then(|| adds_up(2)) {
            Some(true) => self.wording = wording(row).or(self.wording.take()),
            // It may have been a record after all, which the next total counts.
            Some(false) => self.lose_row(),
            None => {}
        }
        self.above.number = row.number;
        self.mark();
    }

    fn lose_row(&mut self) {
        self.lost += 1;
        self.now.iter_mut().for_each(|sum| sum.others += 1);
    }

    fn mark(&mut self) {
        self.marks.truncate(REMEMBERED);
        self.marks.push_front(self.now.clone());
    }

    /// Whether the row has a formula that the rows above do not account for.
    pub fn has_new_formula(&self, row: &Row) -> bool {
        let is_computed = |cell| matches!(cell, Cell::Number { computed: true, .. });
        let mut formulas = row.cells().enumerate().filter(|(_, cell)| is_computed(*cell));
        !self.now.is_empty()
            && formulas.any(|(column, _)| !is_computed(self.above.cell(column)) || row.filled() < self.above.filled())
    }

    pub fn is_total(&self, row: &Row, suspicion: Suspicion<'_>, looks: &Looks) -> bool {
        if (0..row.slots.len()).any(|column| row.mark(column, Mark::Total).is_some()) {
            return true;
        }
        let texts = row.cells().filter(|cell| !cell.is_empty() && numbers(*cell).is_none()).count();
        let (has_gap, is_computed) = (looks.has_gap(row), self.has_new_formula(row));
        let sums = |least_rows| self.count_runs(row, |sum, value| sum.numbers >= least_rows && sum.gives(value));
        let adds_up = |least_rows| sums(least_rows) > 0;
        // Small whole numbers add up by chance.
        let is_telling = |value: &f64| value.abs() >= 20.0 || value.fract() != 0.0;
        let is_no_chance = || {
            (adds_up(2) && sums(1) > 1)
                || self
                    .count_runs(row, |sum, value| sum.numbers > 1 && sum.gives(value) && value.iter().any(is_telling))
                    > 0
        };
        let is_misplaced = looks.beside(row).next().is_some_and(|(_, usual)| usual.is_typed());
        let signs = match suspicion {
            Suspicion::Labelled(Label::Word | Label::Plain) => {
                // Hidden rows and rounding put a total off, and a cell that cannot be read hides the sum.
                let is_near = |sum: &Sum, value: [f64; 2]| {
                    (sum.others > 0 && sum.numbers > 0)
                        || (sum.numbers > 2
                            && (0..2).any(|mark| (sum.values[mark] - value[mark]).abs() <= value[mark].abs() / 10.0))
                };
                let is_set_off = self.above.number > 0 && self.above.number + 1 < row.number;
                let is_off = is_misplaced || is_set_off || is_computed;
                [true, true, has_gap || is_off || adds_up(1) || self.count_runs(row, is_near) > 0, false]
            }
            Suspicion::Labelled(Label::Of(name)) => {
                // A cell that cannot be read hides the sum. `Max` alone is too common a name to go by that.
                let may_be_result = |sum: &Sum, value: [f64; 2]| {
                    (sum.others > 0 && !name.is_empty())
                        || (has_gap && sum.gives(value.map(|mean| mean * sum.numbers as f64)))
                };
                let is_all_sums =
                    || adds_up(1) && self.count_runs(row, |sum, value| sum.others > 0 || sum.gives(value)) > 1;
                let is_sparse = texts == 1 && (has_gap || is_misplaced || is_no_chance() || is_all_sums());
                [
                    true,
                    is_sparse || is_computed,
                    self.names_group(name) || (self.wording.is_some() && self.wording == wording(row)),
                    adds_up(1) || self.count_runs(row, may_be_result) > 0,
                ]
            }
            Suspicion::LabelledLater => [true, has_gap, is_computed, adds_up(1)],
            Suspicion::Computed => [true, is_no_chance(), texts <= 1, false],
            Suspicion::Unlabelled => [true, is_no_chance(), has_gap, false],
        };
        signs.into_iter().map(u8::from).sum::<u8>() >= SIGNS_NEEDED
    }

    fn names_group(&self, name: &str) -> bool {
        let above = self.above.cells().take(LABEL_COLUMNS).map(|cell| cell.to_string());
        !name.is_empty() && above.chain(self.names.iter().cloned()).any(|known| known.eq_ignore_ascii_case(name))
    }

    /// How many numbers of the row pass the test, each against its column from the top or from a mark.
    fn count_runs(&self, row: &Row, test: impl Fn(&Sum, [f64; 2]) -> bool) -> usize {
        let values = row.cells().enumerate().filter_map(|(column, cell)| Some((column, numbers(cell)?)));
        let passes = |(column, value): &(usize, [f64; 2])| {
            let at = |sums: &[Sum]| sums.get(*column).copied().unwrap_or_default();
            let mut starts = self.marks.iter().map(|mark| at(mark)).chain([Sum::default()]);
            *value != [0.0; 2] && starts.any(|start| test(&at(&self.now).since(start), *value))
        };
        values.filter(passes).count()
    }
}

impl Sum {
    fn since(self, start: Self) -> Self {
        let values = [self.values[0] - start.values[0], self.values[1] - start.values[1]];
        Self { values, numbers: self.numbers - start.numbers, others: self.others - start.others }
    }

    /// Within what the rounding of each row can explain.
    fn gives(&self, value: [f64; 2]) -> bool {
        let slack = |value: f64| (value.abs() / 1000.0).min(self.numbers as f64 / 2.0);
        self.numbers > 0 && (0..2).any(|mark| (self.values[mark] - value[mark]).abs() <= slack(value[mark]))
    }
}

fn wording(row: &Row) -> Option<String> {
    let text = footer::first_text(row)?;
    let Label::Of(name) = footer::label(text)? else { return None };
    (!name.is_empty()).then(|| text.replacen(name, "", 1))
}

/// A cell's number under each decimal mark. A currency or a unit around it does not matter here.
fn numbers(cell: Cell<'_>) -> Option<[f64; 2]> {
    let text = match cell {
        Cell::Number { value, .. } => return Some([value; 2]),
        Cell::Text(text) | Cell::Decimal(text)
            if text.len() < 40
                && (text.starts_with(|c: char| c.is_ascii_digit()) || Look::of(cell) == Look::Number) =>
        {
            text
        }
        _ => return None,
    };
    let digits = text.trim_matches(|c: char| !c.is_ascii_digit());
    let is_mark = |c: char| ".,'".contains(c) || c.is_whitespace();
    let has_words =
        text.chars().filter(|c| c.is_alphabetic()).count() > 3 || Look::of(Cell::Text(digits)) != Look::Number;
    if has_words || !digits.chars().all(|c| c.is_ascii_digit() || is_mark(c)) {
        return None;
    }
    let sign = if text.contains(['-', '(', '\u{2212}', '▲', '△']) && !text.contains(",-") && !text.contains(".-") {
        -1.0
    } else {
        1.0
    };
    Some(['.', ','].map(|mark| {
        let decimals = digits.rsplit_once(mark).map_or(0, |(_, fraction)| fraction.len());
        let whole = digits.chars().filter_map(|c| c.to_digit(10)).fold(0.0, |sum, digit| sum * 10.0 + f64::from(digit));
        sign * whole / 10_f64.powi(decimals as i32)
    }))
}
