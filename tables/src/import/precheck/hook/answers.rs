//! What a hook has said of a file. It waits on disk, as a line of JSON for each row that does not simply pass.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use waybill_api::{Error, Result};
use waybill_imports::calls::{self, Answer, Objection, Role, SentRow};
use waybill_messages::Message;
use waybill_sheets::problem::shorten;
use xxhash_rust::xxh3::Xxh3;

use super::question;
use crate::import::plan::Plan;
use crate::import::target::Target;

pub(in crate::import) struct Answers {
    file: Arc<File>,
    /// For the table and then each child, the columns that the hook has set in any row.
    pub columns: Vec<BTreeSet<usize>>,
    /// Whether the file's cells do not show each row's key.
    pub(super) changes_keys: bool,
    /// Whether it has let any row pass.
    pub has_passed: bool,
    /// Verdicts that a precheck has stored before a crash stand only if the hook says the same again.
    pub digest: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Said {
    pub no: i64,
    pub changes: Vec<Change>,
    pub problems: Vec<Objection>,
    pub skips: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Change {
    /// For a value of a child: that child's place, and its row's among the record's.
    pub child: Option<(usize, usize)>,
    pub place: Place,
    pub value: Box<RawValue>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Place {
    Column(usize),
    Input(usize),
}

/// The answers while they come.
pub(super) struct AnswerFile<'a> {
    target: &'a Target,
    /// Of the file alone.
    plan: &'a Plan,
    file: BufWriter<File>,
    columns: Vec<BTreeSet<usize>>,
    has_passed: bool,
    digest: Box<Xxh3>,
}

impl<'a> AnswerFile<'a> {
    pub fn new(target: &'a Target, plan: &'a Plan) -> Result<Self> {
        let (file, columns) = (BufWriter::new(tempfile::tempfile()?), vec![BTreeSet::new(); plan.family().count()]);
        Ok(Self { target, plan, file, columns, has_passed: false, digest: Box::default() })
    }

    pub fn add(&mut self, row: &SentRow, mut answer: Answer) -> Result<()> {
        let mut said =
            Said { no: row.item_no, changes: Vec::new(), problems: answer.problems(), skips: answer.skips() };
        if let Some(values) = &answer.values {
            self.compare(&mut said, None, &row.values, values.get())?;
        }
        let passes = said.problems.is_empty() && !said.skips;
        self.has_passed |= passes;
        if !passes || !said.changes.is_empty() {
            let line = serde_json::to_string(&said)?.replace('\n', " ") + "\n";
            self.digest.update(line.as_bytes());
            self.file.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    fn compare(&mut self, said: &mut Said, child: Option<(usize, usize)>, sent: &str, answered: &str) -> Result<()> {
        let (row, (target, plan)) = (said.no, self.table(child));
        for (name, old, new) in calls::changes(sent, answered).ok_or_else(|| wrong(message!(call_values_unfit, row)))? {
            if let Some(place) = plan.children.iter().position(|child| child.name == name) {
                let pair = old.and_then(elements).zip(elements(&new)).filter(|(old, new)| old.len() == new.len());
                let (old, new) = pair.ok_or_else(|| wrong(message!(call_children_unfit, row, name)))?;
                for (nth, (old, new)) in old.into_iter().zip(new).enumerate() {
                    self.compare(said, Some((place, nth)), old.get(), new.get())?;
                }
                continue;
            }
            let place = place_of(target, plan, &name, row)?;
            if let Place::Column(column) = place {
                self.columns[child.map_or(0, |(place, _)| place + 1)].insert(column);
            }
            said.changes.push(Change { child, place, value: new });
        }
        Ok(())
    }

    fn table(&self, child: Option<(usize, usize)>) -> (&'a Target, &'a Plan) {
        let (target, plan) = (self.target, self.plan);
        child.map_or((target, plan), |(place, _)| (&*target.children[place].target, &plan.children[place].plan))
    }

    pub fn finish(self) -> Result<Answers> {
        let Self { plan, file, columns, has_passed, digest, .. } = self;
        let changes_keys = plan.key.iter().any(|column| columns[0].contains(column) || plan.slot(*column).is_none());
        let file = file.into_inner().map_err(io::Error::from)?.into();
        Ok(Answers { file, columns, changes_keys, has_passed, digest: digest.digest() })
    }
}

fn elements(list: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(list.get()).ok()
}

fn place_of(target: &Target, plan: &Plan, name: &str, row: i64) -> Result<Place> {
    if let Some(input) = (0..plan.inputs.len()).find(|it| question::input_name(target, plan, *it) == Some(name)) {
        return Ok(Place::Input(input));
    }
    let shown = || waybill_messages::quoted(&shorten(&target.qualified(name)));
    match target.table.position(name) {
        Some(column) if target.takes_from_hook(column) => Ok(Place::Column(column)),
        Some(_) => Err(wrong(message!(call_sets_filled, name = shown(), row))),
        None => Err(wrong(message!(call_sets_unknown, name = shown(), row))),
    }
}

fn wrong(cause: Message) -> Error {
    Role::Hook.failure(cause)
}

impl Answers {
    /// From the first on. Several readings may go on at once.
    pub(super) fn read(&self) -> impl Iterator<Item = Result<Said>> + Send + use<> {
        let lines = BufReader::new(Cursor { file: self.file.clone(), offset: 0 }).lines();
        lines.map(|line| Ok(serde_json::from_str(&line?)?))
    }
}

struct Cursor {
    file: Arc<File>,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(bytes, self.offset).inspect(|count| self.offset += *count as u64)
    }
}
