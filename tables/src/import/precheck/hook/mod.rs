//! The stage that lets a kind's hook change, fail or skip rows.
//!
//! Only its answers show which columns it sets, and other stages may read the file several times. So the hook is asked in a
//! reading of its own, before the plan is made, and each later reading lays the [`Answers`] over the rows.

mod answers;
mod overlay;
mod question;

use std::sync::Arc;

use waybill_api::Result;
use waybill_imports::calls::{Asking, Endpoint};
use waybill_imports::{self as imports, Claimant, Origin, Row as _, Scan, earlier};
use waybill_sheets::rows::{Digest, FirstRows};

use self::answers::AnswerFile;
pub(in crate::import) use self::answers::Answers;
pub(super) use self::overlay::Overlay;
use super::row::Row;
use crate::import::destination::Import;
use crate::import::plan::Plan;
use crate::import::receipt_key::key_in;

pub(super) async fn ask(import: &Arc<Import>, hook: &Endpoint) -> Result<Answers> {
    let opened = imports::open(&import.source, import).await?;
    let (plan, asking) = (opened.0.plan().clone(), Asking::new(hook, &import.source));
    let (mut scan, mut answers, mut read) = (Scan::start(opened), AnswerFile::new(&import.target, &plan)?, 0);
    while let Some(blocks) = scan.next().await {
        let is_open = |row: &&Row| !import.written.get().is_some_and(|written| written.contains(row.no));
        let asked = blocks.iter().flatten().filter(is_open).filter(|row| question::can_ask(&import.target, row));
        let sent: Vec<_> = asked.map(|row| question::of(&import.target, &plan, row)).collect();
        read += blocks.iter().map(Vec::len).sum::<usize>() as i64;
        drop(blocks);
        for (answer, row) in asking.ask(&sent).await?.into_iter().zip(&sent) {
            answers.add(row, answer)?;
        }
        asking.show_rows(read).await;
    }
    scan.finish().await?;
    // The verdicts count from the start.
    asking.show_rows(0).await;
    answers.finish()
}

/// The keys that the earlier tasks of a chain have written. Their files do not show those that a hook has changed.
pub(super) struct WrittenKeys<'a> {
    plan: &'a Plan,
    keys: Option<(FirstRows, Vec<usize>)>,
}

impl<'a> WrittenKeys<'a> {
    /// `are_guarded` says whether a row must fail for having one of them.
    pub async fn new(import: &Import, plan: &'a Plan, are_guarded: bool) -> Result<Self> {
        let keys = match plan.key_slots().filter(|_| are_guarded && import.target.template.hook) {
            Some(slots) => Some((earlier(&import.source).written_keys().await?, slots)),
            None => None,
        };
        Ok(Self { plan, keys })
    }

    /// For rows whose names have not been looked up, as a receipt's key is taken before that.
    pub fn check(&self, blocks: &mut [Vec<Row>]) {
        let Some((keys, slots)) = &self.keys else { return };
        for row in blocks.iter_mut().flatten().filter(|row| row.origin != Origin::Written && row.is_data()) {
            if let Some(first_row) = key_in(&row.line, slots).and_then(|key| keys.get(Digest::of(&key, 0))) {
                row.fail(self.plan, &self.plan.shown_key(), Claimant::fault(first_row));
            }
        }
    }
}
