//! The rows that the earlier tasks of a chain have written. None is written again, and their keys stay claimed.
//!
//! In the task's own file they are known by their numbers. A corrected file has other numbers, so there they are known
//! by their cells.

use std::sync::Arc;

use waybill_api::engine::{Numbers, WrittenFile};
use waybill_api::{Result, Source, TaskId};
use waybill_sheets::read::Limits;
use waybill_sheets::rows::{Digest, DigestMap};
use waybill_sheets::{Notice, Question, words};

use super::draft::Draft;
use super::judge::Judge;
use super::reading::Reading;
use crate::files::reloads::SAME_FILE;
use crate::import::line;
use crate::import::plan::Plan;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;
use crate::sql;

/// Stands for a row's number among the claims, if the row is in an earlier file.
pub(super) const OF_EARLIER_FILE: u32 = u32::MAX - 1;

#[derive(Default)]
pub(super) struct Written {
    own: Numbers,
    /// The earlier files, until they are read.
    files: Vec<(Source, Numbers)>,
    /// The tasks that have read those.
    pub tasks: Vec<TaskId>,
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
        for WrittenFile { source, rows, tasks, unwritten } in source.written_files().await? {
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

    /// Reads the written rows, and lets them claim their keys before any other row can.
    pub async fn read(
        &mut self,
        (source, target, plan): (&Source, &Arc<Target>, &Plan),
        scope_filter: &ScopeFilter,
        limits: Limits,
        judge: &mut Judge<'_>,
    ) -> Result<()> {
        if !self.own.is_empty() && judge.keeps_written_keys() {
            let (mut reading, _) = Reading::start(source, target, scope_filter, limits).await?;
            while let Some(mut blocks) = reading.next().await {
                blocks.iter_mut().for_each(|drafts| drafts.retain(|draft| self.own.contains(draft.no)));
                judge.claim_written(blocks, Draft::row).await?;
            }
            reading.finish().await?;
        }
        for (source, rows) in std::mem::take(&mut self.files) {
            let mut tx = sql::reading(&source, sql::SESSION_ZONE).await?;
            let target = Arc::new(Target::resolve(&mut tx, &source).await?);
            tx.rollback().await?;
            let (mut reading, theirs) = Reading::start(&source, &target, scope_filter, limits).await?;
            while let Some(mut blocks) = reading.next().await {
                for drafts in &mut blocks {
                    drafts.retain(|draft| rows.contains(draft.no) && draft.row_fault.is_none());
                    for draft in drafts {
                        *draft = in_columns_of(plan, draft, &theirs);
                        *self.lines.entry(digest(plan, draft)).or_default() += 1;
                        self.rows += 1;
                    }
                }
                if judge.keeps_written_keys() {
                    judge.claim_written(blocks, |_| OF_EARLIER_FILE).await?;
                }
            }
            reading.finish().await?;
        }
        Ok(())
    }

    /// Marks the written ones among rows that are just as the file has them.
    pub fn mark(&mut self, plan: &Plan, blocks: &mut [Vec<Draft>]) {
        if self.own.is_empty() && self.rows == 0 {
            return;
        }
        for draft in blocks.iter_mut().flatten() {
            // A result file says itself which of its rows are written.
            let may_repeat = self.rows > 0 && draft.row_fault.is_none() && (draft.is_marked_written || !plan.is_result);
            let times = may_repeat.then(|| self.lines.get_mut(&digest(plan, draft))).flatten();
            let is_repeated = times.filter(|times| **times > 0).map(|times| *times -= 1).is_some();
            self.repeated += i64::from(is_repeated);
            self.new += i64::from(!is_repeated && draft.passes());
            draft.was_written = is_repeated || self.own.contains(draft.no);
        }
    }

    /// Once the whole file is marked. With no key, a written row that has been changed would look like a new one.
    pub fn notice(&self, has_unkeyed_rows: bool) -> Option<Notice> {
        let Self { rows, left, repeated, new, .. } = *self;
        if has_unkeyed_rows && self.own.is_empty() && repeated < rows && (repeated > 0 || new > left) {
            let message = words!(
                "the file has {repeated} of the {rows} rows that this import has written, and {new} others: \
                 the rows have no key, so one that was changed would stand in the table twice",
                "本次导入已写入 {rows} 行，此文件含有其中 {repeated} 行和另外 {new} 行；\
                 这些行没有键，改动过的行会在表中出现两次"
            );
            return Some(Notice::new(SAME_FILE, message).ask(Question::default()));
        }
        let message = words!(
            "rows that were passed over, since this import has written them already: {repeated}",
            "有 {repeated} 行已由本次导入写入，因此已跳过"
        );
        (repeated > 0).then(|| Notice::new("rows_passed_over", message))
    }
}

/// A row of an earlier file as a line of this one, which may have other columns.
fn in_columns_of(plan: &Plan, draft: &Draft, theirs: &Plan) -> Draft {
    let field = |column: usize| theirs.slot(column).and_then(|slot| line::field(&draft.line, slot)).unwrap_or("\\N");
    let mut moved = Draft::new(draft.no, None);
    moved.line = plan.slots.iter().map(|slot| field(slot.column)).collect::<Vec<_>>().join("\t");
    moved
}

/// Of the cells alone, since what a template sets may differ from task to task.
fn digest(plan: &Plan, draft: &Draft) -> Digest {
    let cells = plan.slots.iter().zip(line::fields(&draft.line)).filter(|(slot, _)| slot.header.is_some());
    Digest::of(&cells.flat_map(|(_, field)| [field, "\t"]).collect::<String>(), 0)
}
