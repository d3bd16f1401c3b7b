//! A table with what people put around it and into it.

use std::fmt;
use std::ops::Range;

use super::dice::Dice;
use super::locale::Locale;
use super::table::{Kind, Record, Table, Value};

pub struct Page(pub Vec<Line>);

#[derive(Default)]
pub struct Line {
    pub cells: Vec<Value>,
    /// The place of the record that it is.
    pub record: Option<usize>,
    /// For a total: the lines that it sums up.
    pub sums: Option<Range<usize>>,
}

fn words(texts: &[&str]) -> Line {
    Line { cells: texts.iter().map(|text| Value::Text(text.to_string())).collect(), ..Line::default() }
}

fn header(table: &Table) -> Line {
    words(&table.columns.iter().map(|(header, _)| *header).collect::<Vec<_>>())
}

fn record(place: usize, record: &Record) -> Line {
    Line { cells: record.cells.clone(), record: Some(place), sums: None }
}

impl Page {
    pub fn plain(table: &Table) -> Self {
        let records = table.records.iter().enumerate().map(|(place, it)| record(place, it));
        Self([header(table)].into_iter().chain(records).collect())
    }

    pub fn laid_out(dice: &mut Dice, table: &mut Table) -> Self {
        let mut page = Self(Vec::new());
        // In one column nobody can tell a title or a note from a record.
        if table.columns.len() == 1 {
            return Self::plain(table);
        }
        while dice.chance(25) {
            let titles = [&["Sales report"][..], &[], &["Period: January 2024"], &["Account:", "4711"], &["Customer"]];
            page.0.push(words(dice.pick(&titles)));
        }
        page.0.push(header(table));
        let has_sums = table.columns.len() > 2
            && table.columns[1..].iter().any(|(_, kind)| matches!(kind, Kind::Amount | Kind::Count));
        let (has_subtotals, label) =
            (has_sums && dice.chance(25), dice.pick(&["# Total", "Subtotal", "Total for #", "小计"]));
        let (top, repeats_header) = (page.0.len(), dice.chance(5));
        let mut group = top;
        for (place, own) in table.records.iter().enumerate() {
            page.0.push(record(place, own));
            if place % 3 == 2 && has_subtotals {
                page.add_total(table, &label.replace('#', super::table::REGIONS[place / 3 % 4]), group);
                group = page.0.len();
            } else if place % 10 == 9 && repeats_header {
                page.0.push(header(table));
            }
        }
        // Below the last total, a few words may as well be a signature.
        let (width, below) = (table.columns.len(), if has_subtotals { table.records.len() % 3 } else { 0 });
        for record in table.records.iter_mut().rev().take(below) {
            record.may_fail |= record.cells.iter().filter(|cell| **cell != Value::Empty).count() * 2 <= width;
        }
        if has_sums && dice.chance(25) {
            page.add_total(table, dice.pick(&["Total", "Grand Total", "Summe", "合计"]), top);
        }
        match dice.below(10) {
            7 => {
                page.0.push(words(&[dice.pick(&["Note: net, not gross", "Source: the ledger", "Exported on Monday"])]))
            }
            8 => page.0.extend([words(&[]), words(&["Printed by the stock office"])]),
            9 => page.add_second_table(dice),
            _ => {}
        }
        page
    }

    /// Adds none where the lines from `first` on have nothing to sum up, or a cell that hides their sum.
    fn add_total(&mut self, table: &Table, label: &str, first: usize) {
        let records = || self.0[first..].iter().filter_map(|line| Some(&table.records[line.record?]));
        let sum = |(place, (_, kind)): (usize, &(_, Kind))| {
            let numbers = records().filter_map(|record| match record.values[place] {
                Value::Count(number) | Value::Cents(number) => Some(number),
                _ => None,
            });
            match (numbers.sum(), kind) {
                (0, _) => Value::Empty,
                (sum, Kind::Count) => Value::Count(sum),
                (sum, _) => Value::Cents(sum),
            }
        };
        let sums: Vec<Value> = table.columns.iter().enumerate().skip(1).map(sum).collect();
        if sums.iter().any(|sum| *sum != Value::Empty) {
            let cells = [Value::Text(label.into())].into_iter().chain(sums).collect();
            self.0.push(Line { cells, record: None, sums: Some(first..self.0.len()) });
        }
    }

    fn add_second_table(&mut self, dice: &mut Dice) {
        self.0.push(words(&[]));
        self.0.extend(dice.chance(50).then(|| words(&["Exchange rates"])));
        self.0.push(words(&["Currency", "Rate"]));
        let rate = |(currency, cents): (&str, i64)| Line {
            cells: vec![Value::Text(currency.into()), Value::Cents(cents)],
            ..Line::default()
        };
        self.0.extend([("USD", 108), ("GBP", 86)].map(rate));
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|line| line.cells.len()).max().unwrap_or(0)
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelt = |line: &Line| line.cells.iter().map(|cell| Locale::PLAIN.spell(cell)).collect::<Vec<_>>();
        self.0.iter().try_for_each(|line| writeln!(f, "{}", spelt(line).join(" | ")))
    }
}
