//! Rows that nothing but their file keeps from being written twice, since they have no key.

use std::collections::BTreeMap;

use serde_json::json;
use waybill_api::{Items, Params, Result, Source, TaskId, engine};
use waybill_ledger::{EarlierLoad, Load, LoadedPart};
use waybill_messages::{Diagnostic, Message, Prompt};
use waybill_sheets::ReadOptions;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Origin, Written, earlier};

pub(crate) const SAME_FILE: &str = "same_file";

pub struct Reloads {
    load: Load,
    /// What messages call the destination.
    name: String,
    is_accepted: bool,
    earlier: Vec<EarlierLoad>,
    /// Those, and the tasks whose written rows the precheck knows one by one.
    known: Vec<TaskId>,
    /// Whether the destination is known to have no rows, so that none can be doubled.
    pub is_empty: bool,
    unkeyed: Rows,
    passed_over: Rows,
}

#[derive(Clone, Copy, Default)]
struct Rows {
    count: u64,
    first: i64,
}

/// Whether the destination may hold some of the rows already.
#[derive(Clone, Copy)]
pub struct Overlap {
    pub unkeyed: bool,
    pub passed_over: bool,
}

impl Reloads {
    /// With no `table`, the kind stands for the destination, and its own `params` may send the rows elsewhere. `read` are
    /// the settled options.
    pub fn new(source: &Source, table: Option<String>, read: &ReadOptions, params: &Params) -> Self {
        let part = json!([read.sheet, read.entry, read.record, BTreeMap::from_iter(params)]).to_string();
        let name = table.clone().unwrap_or_else(|| source.kind().to_owned());
        let load = Load { target: table, part: format!("{:032x}", xxh3_128(part.as_bytes())) };
        let (earlier, known, unkeyed, passed_over) = Default::default();
        Self { load, name, is_accepted: read.accepts(SAME_FILE), earlier, known, is_empty: false, unkeyed, passed_over }
    }

    pub fn is_accepted(&self) -> bool {
        self.is_accepted
    }

    /// Finds the tasks that this one may repeat, and says whether there are any.
    pub async fn look_back(&mut self, source: &Source, written: &Written) -> Result<bool> {
        self.earlier = earlier(source).loads(&self.load).await?;
        self.known = self.earlier.iter().map(|load| load.id).collect();
        self.earlier.retain(|load| !written.tasks.contains(&load.id));
        Ok(!self.earlier.is_empty())
    }

    /// Notes a new row that has no key. Returns whether it must be passed over.
    #[inline]
    pub fn passes_over(&mut self, no: i64, origin: Origin) -> bool {
        let is_passed_over = origin == Origin::MarkedWritten && !self.is_empty && !self.is_accepted;
        let rows = if is_passed_over { &mut self.passed_over } else { &mut self.unkeyed };
        *rows = Rows { count: rows.count + 1, first: if rows.count == 0 { no } else { rows.first } };
        is_passed_over
    }

    pub fn has_unkeyed_rows(&self) -> bool {
        self.unkeyed.count > 0
    }

    /// For which rows an [`Overlap`] would change the notices.
    pub fn overlap_matters(&self) -> Overlap {
        let is_namesake = self.repeated().is_some_and(|load| !load.is_same_file);
        Overlap { unkeyed: is_namesake && self.has_unkeyed_rows(), passed_over: self.passed_over.count > 0 }
    }

    /// Once the whole file has been noted.
    pub fn notices<T>(&self, overlap: Overlap, items: &mut Items<T>) -> Vec<Diagnostic> {
        let known_loads = (self.has_unkeyed_rows() && !self.is_accepted).then(|| self.known.clone());
        engine::findings(items).extensions.insert(LoadedPart { part: self.load.part.clone(), known_loads });

        let warn = |message| Diagnostic::new(SAME_FILE, message);
        let ask = |message| warn(message).ask(Prompt::default());
        let of_file = self.repeated().and_then(|load| match (self.loaded(load), self.unkeyed) {
            (loaded, Rows { count: 0, .. }) => load.is_same_file.then(|| warn(loaded)),
            (loaded, Rows { count, first }) => (load.is_same_file || overlap.unkeyed)
                .then(|| ask(message!(same_file_unkeyed, loaded, rows = count, first_row = first))),
        });
        let of_rows = match self.passed_over {
            Rows { count: 0, .. } => None,
            Rows { count, .. } if overlap.passed_over => Some(warn(message!(marked_rows_passed_over, rows = count))),
            Rows { first, .. } => Some(ask(message!(marked_rows_not_stored, row = first, table = self.name))),
        };
        of_file.into_iter().chain(of_rows).collect()
    }

    /// The load of the same file whose rows may still stand, or else that of a file with the same name.
    fn repeated(&self) -> Option<&EarlierLoad> {
        let standing = || self.earlier.iter().filter(|load| load.is_running || !self.is_empty);
        standing().find(|load| load.is_same_file).or_else(|| standing().next())
    }

    fn loaded(&self, earlier: &EarlierLoad) -> Message {
        let (EarlierLoad { id, day, .. }, target) = (earlier, &self.name);
        let by = if earlier.is_own { message!(by_task, id) } else { Message::default() };
        match (earlier.is_same_file, earlier.is_running) {
            (true, true) => message!(same_file_running, target, by),
            (true, false) => message!(same_file, target, day, by),
            (false, _) => message!(namesake_loaded, target, day, by),
        }
    }
}
