//! The stored rows that a sync may miss, as they were before its file was read. They wait on disk.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use waybill_api::Result;

use crate::dependents::id_of;
use crate::import::destination::Import;
use crate::import::plan::Plan;
use crate::import::precheck::stored::{self, Stored};
use crate::import::{line, refusal, table_scan};
use crate::sql;

pub(super) struct Scan {
    /// A line for each row.
    file: File,
    pub rows: i64,
    /// For each, whether a line's key has been found to be spelt as its own.
    pub is_met: Vec<bool>,
}

pub(super) struct Scanned {
    pub identity: String,
    /// Its `xmin`.
    pub version: String,
}

impl Scan {
    /// It must come before any row of the file is looked for, so that a row which appears meanwhile is not missed.
    pub async fn take(import: &Import, plan: &Plan, mut stored: Option<&mut Stored<'_>>) -> Result<Self> {
        let marks = plan.missing.iter().map(|it| it.is_held(&plan.table));
        let unmarked = format!("NOT ({})", sql::any((!plan.missing.is_empty()).then(|| sql::all(marks))));
        let lines = stored.iter().flat_map(|stored| stored.fields());
        let fields = [plan.identity("t"), "t.xmin".into()].into_iter().chain(lines).collect();
        let (mut file, mut rows) = (BufWriter::new(tempfile::tempfile()?), 0);
        let condition = sql::all([stored::findable(import, plan), unmarked]);
        let read = table_scan::scan(&import.source, plan, fields, &condition, |text| {
            let (row, line) = memchr::memchr_iter(b'\t', text).nth(1).map_or((text, &[][..]), |at| text.split_at(at));
            stored.iter_mut().for_each(|stored| stored.add(line.get(1..).unwrap_or_default()));
            rows += 1;
            Ok(file.write_all(row).and_then(|()| file.write_all(b"\n"))?)
        });
        read.await?.map_err(|error| refusal::of_task(error, plan))?;
        stored.into_iter().for_each(Stored::end_reading);
        let file = file.into_inner().map_err(std::io::Error::from)?;
        Ok(Self { file, rows: rows as i64, is_met: vec![false; rows] })
    }

    /// The rows that no line has met, and whose ids are `wanted`.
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
