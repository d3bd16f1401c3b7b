//! How a plot's file and stored rows are made. The checker knows this, and nothing of the engine.

use std::fmt::Write;
use std::ops::Range;

use super::deck::Workload;

/// The trigger in `tables.sql` refuses this line.
const REFUSED: i64 = 301;
const MISSED: Range<i64> = 1001..1150;

#[derive(Clone, Copy, Debug)]
pub struct Sheet {
    pub plot: i32,
    pub workload: Workload,
    pub lines: i64,
}

impl Sheet {
    /// One bad line fails a replace, so its file ends before the first.
    pub fn new(plot: i32, workload: Workload, lines: i64) -> Self {
        let is_taken = |n: &i64| workload != Workload::Replace || Self::is_good(*n);
        Self { plot, workload, lines: (1..=lines).take_while(is_taken).count() as i64 }
    }

    /// Each plot has an owner of its own, by which its tasks are known.
    pub fn owner(self) -> String {
        format!("plot-{}", self.plot)
    }

    pub fn is_unreadable(n: i64) -> bool {
        n % 97 == 0
    }

    pub fn is_good(n: i64) -> bool {
        !Self::is_unreadable(n) && n != REFUSED
    }

    /// The lines of the file, and then the numbers of the stored rows that a sync misses or a replace deletes.
    pub fn numbers(self) -> impl Iterator<Item = i64> {
        (1..=self.lines).chain(MISSED.filter(move |n| self.is_missed(*n)))
    }

    pub fn is_missed(self, n: i64) -> bool {
        matches!(self.workload, Workload::Sync | Workload::Replace) && MISSED.contains(&n) && Self::is_good(n)
    }

    /// Whether the line refers to a shelf that only its retry will find.
    pub fn lacks_shelf(self, n: i64) -> bool {
        self.workload == Workload::Retry && n % 5 != 0
    }

    pub fn amount(n: i64) -> i64 {
        n * 3
    }

    /// The amount that a table has for this line at the start. An upsert finds rows to insert, update and leave.
    pub fn stored(self, table: &str, n: i64) -> Option<i64> {
        match (table, self.workload) {
            ("stock", _) if self.is_missed(n) => Some(n),
            _ if n == REFUSED || !(1..=self.lines).contains(&n) => None,
            ("stock", Workload::Update) => [Some(-n), Some(-n), Some(Self::amount(n))][n as usize % 3],
            ("stock", Workload::Delete | Workload::Shaped | Workload::Hooked) => (n % 3 > 0).then_some(-n),
            ("entries", Workload::Export) => Self::is_good(n).then(|| Self::amount(n)),
            (
                "stock",
                Workload::Upsert
                | Workload::Atomic
                | Workload::Sync
                | Workload::Records
                | Workload::Undo
                | Workload::Confirm
                | Workload::Job,
            ) => [None, Some(-n), Some(Self::amount(n))][n as usize % 3],
            _ => None,
        }
    }

    /// Statements that store the rows of the start, and can be repeated.
    pub fn seed(self) -> String {
        let (plot, mut sql) = (self.plot, String::new());
        for table in ["entries", "stock"] {
            let row = |n| Some(format!("({plot}, {n}, {}, 0)", self.stored(table, n)?));
            let rows = self.numbers().filter_map(row).collect::<Vec<_>>().join(", ");
            if !rows.is_empty() {
                write!(sql, "DELETE FROM {table} WHERE plot = {plot}; INSERT INTO {table} VALUES {rows};").unwrap();
            }
        }
        if self.workload == Workload::Records {
            sql = format!(
                "DELETE FROM parts WHERE plot = {plot}; {sql}
                 INSERT INTO parts SELECT plot, n, unnest(parts_for(amount)) FROM stock WHERE plot = {plot};"
            );
        }
        format!("{sql} DELETE FROM writes WHERE plot = {plot}")
    }

    pub fn file(self) -> String {
        let has_parts = self.workload == Workload::Records;
        let mut text = format!("plot,n,amount,shelf{}\n", if has_parts { ",part" } else { "" });
        for n in 1..=self.lines {
            let amount = if self.workload == Workload::Hooked { -Self::amount(n) } else { Self::amount(n) };
            let amount = if Self::is_unreadable(n) { "many".to_owned() } else { amount.to_string() };
            let shelf = match self.workload {
                Workload::Shaped => format!("label {}", n / 50),
                _ => (if self.lacks_shelf(n) { self.plot } else { 0 }).to_string(),
            };
            // A delete reads nothing but the key.
            let key =
                if self.workload == Workload::Delete && !Self::is_good(n) { "many".into() } else { n.to_string() };
            writeln!(text, "{},{key},{amount},{shelf}{}", self.plot, if has_parts { ",1" } else { "" }).unwrap();
        }
        for n in (1..=self.lines).filter(|_| has_parts) {
            writeln!(text, "{},{n},,,{}", self.plot, Self::amount(n)).unwrap();
        }
        text
    }

    /// The lines of the export of `entries`.
    pub fn exported(self) -> Vec<String> {
        let line = |n| format!("{},{n},{},{}", self.plot, Self::amount(n), "x".repeat(1500));
        let lines = (1..=self.lines).filter(|n| Self::is_good(*n)).map(line);
        ["plot,n,amount,filler".to_owned()].into_iter().chain(lines).collect()
    }
}
