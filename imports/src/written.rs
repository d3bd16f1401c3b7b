//! The rows that the earlier tasks of a chain have written. None is written again, and their keys stay claimed.
//!
//! In the task's own file they are known by their numbers. A corrected file has other numbers, so there they are known
//! by their cells.

use waybill_api::{Result, Source, TaskId};
use waybill_messages::{Diagnostic, Prompt};
use waybill_sheets::Numbers;
use waybill_sheets::problem::Fault;
use waybill_sheets::rows::DigestMap;

use crate::reloads::SAME_FILE;
use crate::{Checks, Origin, Row, WrittenFile, earlier};

/// Whose rows claim keys.
#[derive(Clone, Copy)]
pub enum Claimant {
    OwnFile,
    EarlierFile,
}

impl Claimant {
    /// Stands for the number of a row that is in an earlier file.
    const ELSEWHERE: u32 = u32::MAX - 1;

    /// What the claims of a whole file hold for this row.
    pub fn number(self, no: i64) -> u32 {
        match self {
            Self::OwnFile => u32::try_from(no).unwrap_or(u32::MAX),
            Self::EarlierFile => Self::ELSEWHERE,
        }
    }

    /// The fault of a row whose key is claimed under this number.
    pub fn fault(number: u32) -> Fault {
        if number == Self::ELSEWHERE { Fault::KeyWritten } else { Fault::KeyRepeated { first_row: number.into() } }
    }
}

#[derive(Default)]
pub struct Written {
    own: Numbers,
    /// The earlier files, until they are read.
    files: Vec<(Source, Numbers)>,
    /// The tasks that have read those.
    pub(crate) tasks: Vec<TaskId>,
    /// How often those have written each line that this file has not repeated yet.
    lines: DigestMap<u32>,
    /// How many rows they have written, and how many they have left.
    rows: i64,
    left: i64,
    /// How many of the written rows this file repeats, and how many others it has.
    repeated: i64,
    new: i64,
}

impl Written {
    pub async fn of(source: &Source) -> Result<Self> {
        let mut written = Self::default();
        for WrittenFile { source, rows, tasks, unwritten } in earlier(source).written_files().await? {
            let Some(source) = source else {
                written.own = rows;
                continue;
            };
            if written.files.is_empty() {
                written.left = unwritten;
            }
            written.tasks.extend(tasks);
            written.files.extend((!rows.is_empty()).then_some((source, rows)));
        }
        Ok(written)
    }

    /// The rows of the task's own file that are written.
    pub fn own(&self) -> &Numbers {
        &self.own
    }

    /// Reads the written rows, and lets them claim their keys before any other row can.
    pub(crate) async fn read(&mut self, checks: &mut impl Checks) -> Result<()> {
        if !self.own.is_empty() && checks.guards_written_keys() {
            let mut scan = checks.scan(None).await?;
            while let Some(mut blocks) = scan.next().await {
                blocks.iter_mut().for_each(|rows| rows.retain(|row| self.own.contains(row.no())));
                checks.claim_written(blocks, Claimant::OwnFile).await?;
            }
            scan.finish().await?;
        }
        for (source, numbers) in std::mem::take(&mut self.files) {
            let mut scan = checks.scan(Some(&source)).await?;
            while let Some(mut blocks) = scan.next().await {
                blocks.iter_mut().for_each(|rows| rows.retain(|row| numbers.contains(row.no()) && row.is_data()));
                for row in blocks.iter().flatten() {
                    *self.lines.entry(checks.digest(row)).or_default() += 1;
                    self.rows += 1;
                }
                if checks.guards_written_keys() {
                    checks.claim_written(blocks, Claimant::EarlierFile).await?;
                }
            }
            scan.finish().await?;
        }
        Ok(())
    }

    /// Gives the written ones their origin, among rows that are just as the file has them.
    pub(crate) fn recognize<C: Checks>(&mut self, checks: &C, is_result: bool, blocks: &mut [Vec<C::Row>]) {
        if self.own.is_empty() && self.rows == 0 {
            return;
        }
        for row in blocks.iter_mut().flatten() {
            // A result file says itself which of its rows are written.
            let may_repeat = self.rows > 0 && row.is_data() && (*row.origin() == Origin::MarkedWritten || !is_result);
            let times = may_repeat.then(|| self.lines.get_mut(&checks.digest(row))).flatten();
            let is_repeated = times.filter(|times| **times > 0).map(|times| *times -= 1).is_some();
            self.repeated += i64::from(is_repeated);
            self.new += i64::from(!is_repeated && row.passes());
            if is_repeated || self.own.contains(row.no()) {
                *row.origin() = Origin::Written;
            }
        }
    }

    /// Once the whole file is read. With no key, a written row that has been changed would look like a new one.
    pub(crate) fn notice(&self, has_unkeyed_rows: bool) -> Option<Diagnostic> {
        let Self { rows, left, repeated, new, .. } = *self;
        if has_unkeyed_rows && self.own.is_empty() && repeated < rows && (repeated > 0 || new > left) {
            let message = message!(correction_unkeyed, repeated, rows, new);
            return Some(Diagnostic::new(SAME_FILE, message).ask(Prompt::default()));
        }
        let message = message!(rows_passed_over, repeated);
        (repeated > 0).then(|| Diagnostic::new("rows_passed_over", message))
    }
}
