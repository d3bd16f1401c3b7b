//! Keeps a reader with no `key` from handing its import the same rows twice.

use serde::Serialize;
use waybill_api::engine::{EarlierLoad, Load};
use waybill_api::{Items, Result, Source};
use waybill_sheets::rows::RowReader;
use waybill_sheets::{Notice, ReadOptions};
use waybill_tables::files::reloads::{self, SAME_FILE};

pub(super) struct Reloads {
    load: Load,
    earlier: Vec<EarlierLoad>,
    is_guarded: bool,
    /// The rows that are handed on: how many, and the first.
    rows: Option<(u64, i64)>,
    passed_over: u64,
}

impl Reloads {
    pub async fn new(source: &Source, options: &ReadOptions, is_result: bool, has_key: bool) -> Result<Self> {
        let mut own = source.params().clone();
        own.retain(|name, _| source.is_own_param(name) && !super::settings::is_reading_option(source, name));
        let (load, is_guarded) = (reloads::load(None, options, &own), !has_key && !options.accepts(SAME_FILE));
        let mut earlier = if is_guarded { source.earlier_loads(&load).await? } else { Vec::new() };
        // Each round of mending gives a result file the same name, and only the rows that are left.
        earlier.retain(|load| load.is_same_file || !is_result);
        Ok(Self { load, earlier, is_guarded, rows: None, passed_over: 0 })
    }

    /// Notes the reader's row, and says whether it is no item, since a result file marks it as written.
    pub fn passes_over(&mut self, rows: &RowReader) -> bool {
        let is_passed_over = self.is_guarded && rows.is_marked_written();
        if is_passed_over {
            self.passed_over += 1;
        } else {
            self.rows.get_or_insert((0, rows.row().number().cast_signed())).0 += 1;
        }
        is_passed_over
    }

    pub fn notices<T: Serialize>(self, source: &Source, items: &mut Items<T>) -> impl Iterator<Item = Notice> + use<T> {
        items.note_load(self.load.part, self.is_guarded.then(|| self.earlier.iter().map(|load| load.id).collect()));
        let earlier = self.earlier.iter().find(|load| load.is_same_file).or(self.earlier.first()).zip(self.rows);
        let question = earlier.map(|(load, (rows, first))| reloads::question(load, source.kind(), rows, first));
        question.into_iter().chain((self.passed_over > 0).then(|| reloads::passed_over(self.passed_over)))
    }
}
