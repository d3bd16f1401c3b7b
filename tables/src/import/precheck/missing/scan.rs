//! The stored rows that a sync may miss, as they were before its file was read. They wait on disk.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use futures::TryStreamExt;
use waybill_api::{Result, Source};

use crate::export::lift_timeouts;
use crate::import::plan::Plan;
use crate::import::removal::id_of;
use crate::import::scope::ScopeFilter;
use crate::import::{line, refusal};
use crate::sql;

pub(super) struct Scan {
    /// A line for each row.
    file: File,
    pub rows: i64,
}

pub(super) struct Scanned {
    pub identity: String,
    /// Its `xmin`.
    pub version: String,
}

impl Scan {
    /// It must come before any row of the file is looked for, so that a row which appears meanwhile is not missed.
    pub async fn take(source: &Source, plan: &Plan, scope_filter: &ScopeFilter) -> Result<Self> {
        let table = &plan.table;
        let key_match = plan.key_match(table, &plan.key, plan.key_index.as_deref());
        let keyed = key_match.covers("t", plan.key.iter().map(|column| plan.column(*column).of("t")));
        let marked =
            sql::any((!plan.missing.is_empty()).then(|| sql::all(plan.missing.iter().map(|it| it.is_held(table)))));
        let statement = format!(
            "COPY (SELECT {}, t.xmin FROM {} t WHERE {} AND {keyed} AND NOT ({marked})) TO STDOUT",
            plan.identity("t"),
            table.quoted(),
            scope_filter.contain(table, table, "t"),
        );
        let of_task = |error| refusal::of_task(error, plan);
        let (mut file, mut rows) = (BufWriter::new(tempfile::tempfile()?), 0);
        let mut tx = sql::reading(source, &plan.time_zone).await?;
        lift_timeouts(&mut tx).await?;
        let mut lines = tx.copy_out_raw(&statement).await.map_err(of_task)?;
        // PostgreSQL sends each row as one message.
        while let Some(line) = lines.try_next().await.map_err(of_task)? {
            file.write_all(&line)?;
            rows += 1;
        }
        drop(lines);
        tx.rollback().await?;
        Ok(Self { file: file.into_inner().map_err(std::io::Error::from)?, rows })
    }

    /// The rows whose ids are `wanted`.
    pub fn rows(&self, mut wanted: impl FnMut(u128) -> bool) -> Result<impl Iterator<Item = Result<Scanned>>> {
        let mut file = &self.file;
        file.rewind()?;
        let (mut lines, mut text) = (BufReader::new(file), String::new());
        Ok(std::iter::from_fn(move || {
            loop {
                text.clear();
                if let Err(error) = lines.read_line(&mut text) {
                    return Some(Err(error.into()));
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
