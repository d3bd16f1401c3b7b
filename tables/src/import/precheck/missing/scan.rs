//! The stored rows that a sync may miss, as they were before its file was read. They wait on disk.
//!
//! A line of the file that is spelt just as a stored row needs no probe, and most lines of most syncs are.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use futures::TryStreamExt;
use waybill_api::{Result, Source};
use waybill_sheets::rows::{Digest, FirstRows};
use waybill_sheets::values::ColumnType;

use crate::dependents::id_of;
use crate::export::lift_timeouts;
use crate::import::plan::Plan;
use crate::import::scope::ScopeFilter;
use crate::import::slot::Slot;
use crate::import::target::Target;
use crate::import::{line, refusal};
use crate::sql;

pub(super) struct Scan {
    /// A line for each row.
    file: File,
    pub rows: i64,
    /// The place of each row, by the line that would leave it as it is.
    places: FirstRows,
    /// For each place, whether the file has that line.
    is_met: Vec<bool>,
}

pub(super) struct Scanned {
    pub identity: String,
    /// Its `xmin`.
    pub version: String,
}

impl Scan {
    /// It must come before any row of the file is looked for, so that a row which appears meanwhile is not missed.
    pub async fn take(
        source: &Source,
        target: &Target,
        plan: &Plan,
        scope_filter: &ScopeFilter,
        with_lines: bool,
    ) -> Result<Self> {
        let table = &plan.table;
        let key_match = plan.key_match(table, &plan.key, plan.key_index.as_deref());
        let keyed = key_match.covers("t", plan.key.iter().map(|column| plan.column(*column).of("t")));
        let marked =
            sql::any((!plan.missing.is_empty()).then(|| sql::all(plan.missing.iter().map(|it| it.is_held(table)))));
        let fields = plan.slots.iter().filter(|_| with_lines).map(|slot| field(target, plan, slot));
        let statement = format!(
            "COPY (SELECT {} FROM {} t WHERE {} AND {keyed} AND NOT ({marked})) TO STDOUT",
            sql::list([plan.identity("t"), "t.xmin".into()].into_iter().chain(fields)),
            table.quoted(),
            scope_filter.contain(table, table, "t"),
        );
        let of_task = |error| refusal::of_task(error, plan);
        let (mut file, mut rows, mut places) = (BufWriter::new(tempfile::tempfile()?), 0, FirstRows::default());
        let mut tx = sql::reading(source, &plan.time_zone).await?;
        lift_timeouts(&mut tx).await?;
        let mut lines = tx.copy_out_raw(&statement).await.map_err(of_task)?;
        // PostgreSQL sends each row as one message.
        while let Some(message) = lines.try_next().await.map_err(of_task)? {
            let text = message.strip_suffix(b"\n").unwrap_or(&message);
            let (row, line) = memchr::memchr_iter(b'\t', text).nth(1).map_or((text, &[][..]), |at| text.split_at(at));
            file.write_all(row)?;
            file.write_all(b"\n")?;
            if let (Some(Ok(line)), Ok(place)) = (line.get(1..).map(str::from_utf8), u32::try_from(rows)) {
                places.claim(Digest::of(line, 0), place);
            }
            rows += 1;
        }
        drop(lines);
        tx.rollback().await?;
        let file = file.into_inner().map_err(std::io::Error::from)?;
        Ok(Self { file, rows: rows as i64, places, is_met: vec![false; rows] })
    }

    /// For each line, whether a stored row is spelt just so. The file then has that row.
    pub fn meet<'l>(&mut self, lines: impl Iterator<Item = &'l str>) -> Vec<bool> {
        let digests: Vec<Digest> = lines.map(|line| Digest::of(line, 0)).collect();
        self.places.warm(digests.iter().copied());
        let places = digests.into_iter().map(|digest| self.places.get(digest));
        places.map(|place| place.map(|place| self.is_met[place as usize] = true).is_some()).collect()
    }

    /// The rows that no line has [met](Self::meet), and whose ids are `wanted`.
    pub fn rows(&self, mut wanted: impl FnMut(u128) -> bool) -> Result<impl Iterator<Item = Result<Scanned>>> {
        let mut file = &self.file;
        file.rewind()?;
        let (mut lines, mut text, mut is_met) = (BufReader::new(file), String::new(), self.is_met.iter());
        Ok(std::iter::from_fn(move || {
            loop {
                text.clear();
                if let Err(error) = lines.read_line(&mut text) {
                    return Some(Err(error.into()));
                } else if *is_met.next()? {
                    continue;
                }
                let (identity, version) = text.trim_end().rsplit_once('\t')?;
                let identity = line::unescape(identity);
                if wanted(id_of(&identity)) {
                    return Some(Ok(Scanned { identity: identity.into_owned(), version: version.to_owned() }));
                }
            }
        }))
    }
}

/// SQL for what a line has in this slot if it leaves the row `t` as it is. Another spelling only costs a probe.
fn field(target: &Target, plan: &Plan, slot: &Slot) -> String {
    let column = plan.column(slot.column);
    match target.shaping.fixed(slot.column).filter(|_| slot.is_audit) {
        Some(stamp) => stamp.value.as_deref().map_or("NULL".into(), sql::literal),
        None if column.read_as() == ColumnType::Boolean => format!("{}::text", column.of("t")),
        None => column.of("t"),
    }
}
