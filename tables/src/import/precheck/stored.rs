//! Reads the table once, so that most rows of a large file need no probe.
//!
//! A line that is spelt just as a stored row leaves it unchanged. Where a type has one spelling for each value, another
//! spelling also shows that the row changes, or that its key is new.

use waybill_api::{Outcome, Result};
use waybill_sheets::rows::{Digest, FirstRows};
use waybill_sheets::values::ColumnType;

use super::row::{Row, State};
use crate::import::destination::Import;
use crate::import::plan::Plan;
use crate::import::slot::Slot;
use crate::import::{line, refusal, table_scan};
use crate::sql;

pub(super) struct Stored<'a> {
    import: &'a Import,
    plan: &'a Plan,
    /// The places in a line of the key, of all that must be equal, and of the key with what has one spelling.
    key: Vec<usize>,
    compared: Vec<usize>,
    decisive: Vec<usize>,
    /// Each row's place in `digests`, by its key.
    places: FirstRows,
    digests: Vec<(Digest, u32)>,
    /// Whether a key that is not among them is in no row.
    is_whole: bool,
    state: Reading,
    scratch: String,
}

enum Reading {
    /// It pays once the file is known to have so many bytes.
    Due {
        at_bytes: u64,
        met_bytes: u64,
    },
    Done,
}

impl<'a> Stored<'a> {
    pub fn new(import: &'a Import, plan: &'a Plan, table_bytes: u64) -> Self {
        let places = |is_wanted: &dyn Fn(&Slot) -> bool| -> Vec<usize> {
            (0..plan.slots.len()).filter(|place| is_wanted(&plan.slots[*place])).collect()
        };
        let is_key = |slot: &Slot| plan.key.contains(&slot.column) && !plan.scope.contains(&slot.column);
        let is_change = |slot: &Slot| slot.updated && !slot.is_audit;
        let key = places(&is_key);
        Self {
            import,
            plan,
            compared: places(&|slot| is_key(slot) || is_change(slot) || (plan.mode.updates() && slot.is_given())),
            decisive: places(&|slot| is_key(slot) || (is_change(slot) && has_one_spelling(plan, slot))),
            places: FirstRows::default(),
            digests: Vec::new(),
            is_whole: key.iter().all(|place| has_one_spelling(plan, &plan.slots[*place])) && plan.missing.is_empty(),
            key,
            state: Reading::Due { at_bytes: table_scan::pays_from(table_bytes), met_bytes: 0 },
            scratch: String::new(),
        }
    }

    /// SQL for the fields of the line that would leave the row `t` as it is.
    pub fn fields(&self) -> Vec<String> {
        let field = |(place, slot)| match self.compared.contains(&place) {
            true => table_scan::field(self.plan, slot),
            false => "NULL".into(),
        };
        self.plan.slots.iter().enumerate().map(field).collect()
    }

    /// Notes the next stored row, as COPY has printed its [fields](Self::fields).
    pub fn add(&mut self, printed: &[u8]) {
        let line = table_scan::as_line(printed);
        match (self.key_of(&line), u32::try_from(self.digests.len())) {
            (Some(key), Ok(place)) => self.places.claim(key, place),
            _ => self.is_whole = false,
        }
        let compared = digest(&line, &self.compared, self.plan, &mut self.scratch);
        let decisive = self.decisive_of(&line, compared);
        self.digests.push((compared, decisive));
    }

    /// Reads the table once these blocks show that the file is a large share of it.
    pub async fn read_if_due(&mut self, blocks: &[Vec<Row>]) -> Result<()> {
        let Reading::Due { at_bytes, met_bytes } = &mut self.state else { return Ok(()) };
        *met_bytes += blocks.iter().flatten().map(|row| row.line.len() as u64).sum::<u64>();
        if (*met_bytes).max(tokio::fs::metadata(self.import.source.file().await?).await?.len()) < *at_bytes {
            return Ok(());
        }
        let (import, plan, fields) = (self.import, self.plan, self.fields());
        let condition = findable(import, plan);
        let read = table_scan::scan(&import.source, plan, fields, &condition, |printed| {
            self.add(printed);
            Ok(())
        });
        match read.await? {
            Ok(()) => {}
            // A value that cannot be printed troubles only a line that meets its row.
            Err(error) if refusal::of_evaluation(&error, plan).is_some() => self.is_whole = false,
            Err(error) => return Err(refusal::of_task(error, plan)),
        }
        self.end_reading();
        Ok(())
    }

    pub fn end_reading(&mut self) {
        self.state = Reading::Done;
    }

    /// Gives the rows their outcomes where that is certain. `meet` is told the place of each stored row that they have.
    pub fn compare(&mut self, rows: &mut [Row], mut meet: impl FnMut(usize)) {
        if !matches!(self.state, Reading::Done) {
            return;
        }
        let is_plain = |row: &&mut Row| matches!(row.state, State::Passing) && row.cells.unknown.is_empty();
        let keyed = rows.iter_mut().filter(is_plain).filter_map(|row| Some((self.key_of(&row.line)?, row)));
        let keyed: Vec<(Digest, &mut Row)> = keyed.collect();
        self.places.warm(keyed.iter().map(|(key, _)| *key));
        for (key, row) in keyed {
            let Some(place) = self.places.get(key) else {
                row.is_compared = self.is_whole;
                continue;
            };
            meet(place as usize);
            let (stored, line) = (self.digests[place as usize], &row.line);
            let compared = digest(line, &self.compared, self.plan, &mut self.scratch);
            let keeps_any = || !line::is_plain(line) || (self.plan.keep_blank && line.contains("\\N"));
            if compared == stored.0 {
                (row.outcome, row.is_compared) = (Outcome::Unchanged, true);
            } else if !keeps_any() && self.decisive_of(line, compared) != stored.1 {
                (row.outcome, row.is_compared) = (Outcome::Updated, true);
            }
        }
    }

    fn key_of(&mut self, line: &str) -> Option<Digest> {
        line::filled_fields(line, &self.key, &mut self.scratch).map(|key| Digest::of(key, 0))
    }

    /// Two that are equal by chance only cost a probe.
    fn decisive_of(&mut self, line: &str, compared: Digest) -> u32 {
        let is_same = self.decisive.len() == self.compared.len();
        if is_same { compared } else { digest(line, &self.decisive, self.plan, &mut self.scratch) }.short()
    }
}

/// SQL for whether the row `t` is in the scope, and has a key.
pub(super) fn findable(import: &Import, plan: &Plan) -> String {
    let (table, key) = (&plan.table, plan.key.iter().map(|column| plan.column(*column).of("t")));
    let key_match = plan.key_match(table, &plan.key, plan.key_index.as_deref());
    sql::all([import.scope.contain(table, table, "t"), key_match.covers("t", key)])
}

fn digest(line: &str, places: &[usize], plan: &Plan, scratch: &mut String) -> Digest {
    if places.len() == plan.slots.len() {
        return Digest::of(line, 0);
    }
    let mut places = places.iter().peekable();
    scratch.clear();
    for (_, field) in line::fields(line).enumerate().filter(|(place, _)| places.next_if_eq(&place).is_some()) {
        scratch.extend([field, "\t"]);
    }
    Digest::of(scratch, 0)
}

/// Whether a line and the table's [fields](Stored::fields) spell each value of this slot alike.
fn has_one_spelling(plan: &Plan, slot: &Slot) -> bool {
    let column = plan.column(slot.column);
    !column.needs_database()
        && match column.read_as() {
            ColumnType::Text { padded: false, .. }
            | ColumnType::Integer { .. }
            | ColumnType::Uuid
            | ColumnType::Enum(_) => true,
            ColumnType::Boolean | ColumnType::Date | ColumnType::Numeric(Some(_)) => slot.is_given() && !slot.looked_up,
            _ => false,
        }
}
