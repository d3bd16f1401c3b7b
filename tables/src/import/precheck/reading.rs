//! One reading of the file, on a thread of its own.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use waybill_api::{Result, Source};
use waybill_sheets::Notice;
use waybill_sheets::read::{Limits, ReadError};
use waybill_sheets::rows::RowReader;

use super::draft::Draft;
use super::lines::LineReader;
use crate::files::{self, CancelOnDrop};
use crate::import::ImportMode;
use crate::import::plan::Plan;
use crate::import::schema::{self, Layout};
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;

/// The blocks that are probed side by side, each on a connection of its own, where reading is ahead of the database.
const BLOCKS_AT_ONCE: usize = 4;

pub(super) struct Reading {
    blocks: mpsc::Receiver<Vec<Draft>>,
    thread: JoinHandle<Result<Vec<Notice>>>,
    /// Why the file is of no use if none of its rows is stored.
    pub refusal_if_all_new: Option<ReadError>,
    pub rows: u64,
    pub header_set: String,
    _cancel: CancelOnDrop,
}

impl Reading {
    /// The plan has no guards yet.
    pub async fn start(
        source: &Source,
        target: &Arc<Target>,
        scope: &ScopeFilter,
        limits: Limits,
    ) -> Result<(Self, Plan)> {
        let input = files::input(source, target.read.clone(), limits).await?;
        let cancel = CancelOnDrop(input.cancellation.clone());
        let (Layout { schema, sources }, values) = (schema::of(target), target.values.clone());
        let rows = spawn_blocking(move || RowReader::open(input, schema, &values)).await??;
        let (plan, header_set) = (Plan::new(target, scope, &rows, &sources)?, rows.header_set());
        if let Some(notice) = rows.one_page().filter(|_| plan.mode == ImportMode::Sync) {
            return Err(files::abort(notice));
        }
        let reader = LineReader::new((rows, sources), target.clone(), plan.clone(), scope, files::language(source));
        let (refusal_if_all_new, (sender, blocks)) = (reader.refusal_if_all_new(), mpsc::channel(BLOCKS_AT_ONCE));
        let thread = spawn_blocking(move || reader.send_all(&sender));
        Ok((Self { blocks, thread, refusal_if_all_new, rows: 0, header_set, _cancel: cancel }, plan))
    }

    pub async fn next(&mut self) -> Option<Vec<Vec<Draft>>> {
        let mut blocks = Vec::new();
        self.blocks.recv_many(&mut blocks, BLOCKS_AT_ONCE).await;
        self.rows += blocks.iter().map(|block| block.len() as u64).sum::<u64>();
        Some(blocks).filter(|blocks| !blocks.is_empty())
    }

    /// The warnings, or why the blocks have ended before the file.
    pub async fn finish(&mut self) -> Result<Vec<Notice>> {
        (&mut self.thread).await?
    }
}
