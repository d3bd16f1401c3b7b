//! Workbooks. Each is parsed on a thread of its own, which contains a library's panic and overlaps with the caller.

mod biff;
mod excel;
mod grid;
mod markup;
mod mask;
mod ods;
mod package;
mod styles;
mod xls;
mod xlsb;
mod xlsx;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};

use waybill_messages::Message;

use self::grid::{Grid, HiddenRows, Merge};
use self::mask::Extras;
use self::package::Package;
use super::header::{Labels, SEARCHED_ROWS};
use super::rules::Rules;
use super::{Cell, ReadError, Result, Row, Rows};

const SHEET_ROWS: u64 = 1 << 20;
const MOST_MERGES: usize = 8 << 20;
/// The most text that is looked at for a sheet's first row.
const FIRST_ROW_BYTES: usize = 64 << 20;
/// The most cells that are looked at for another sheet's header.
const MOST_LABELS: usize = 20_000;

#[derive(Clone, Copy)]
pub(super) enum Container {
    Zip,
    Compound,
}

/// A sheet as the workbook lists it.
#[derive(Clone)]
struct Tab {
    name: String,
    visible: bool,
}

/// Takes a cell with its row and column, counted from 0, and says whether to go on.
type Visit<'a> = &'a mut dyn FnMut(u32, u32, Cell<'_>, &Extras<'_>) -> Result<bool>;

trait Book {
    fn tabs(&self) -> Vec<Tab>;

    /// Visits a sheet's cells, row by row.
    fn cells(&mut self, tab: &str, visit: Visit<'_>) -> Result<()>;

    fn merges(&mut self, tab: &str) -> Result<Vec<Merge>>;

    fn hidden_rows(&mut self, tab: &str) -> HiddenRows;

    /// Those of the rows that a header is looked for in.
    fn labels(&mut self, tab: &str) -> Vec<Labels> {
        let (mut rows, mut last, mut cells) = (Vec::<Labels>::new(), None, 0);
        // What is wrong with a sheet that is not read is of no concern.
        let _ = self.cells(tab, &mut |row, _, cell, _| {
            if !cell.is_empty() && last.replace(row) != Some(row) {
                rows.push(Labels::default());
            }
            if let Some(labels) = rows.last_mut() {
                *labels = labels.with(cell);
            }
            cells += 1;
            Ok(rows.len() <= SEARCHED_ROWS && cells < MOST_LABELS)
        });
        rows
    }

    /// Whether the first sheet's table goes on over the next ones.
    fn is_continued(&mut self) -> bool {
        false
    }

    fn has_data(&mut self, tab: &str) -> bool {
        // A sheet that cannot be read may well have data.
        self.first_row(tab).map_or(true, |row| !row.is_empty())
    }

    fn first_row(&mut self, tab: &str) -> Result<Vec<(u32, String)>> {
        let (mut first, mut cells, mut bytes) = (None, Vec::new(), 0);
        self.cells(tab, &mut |row, column, cell, _| {
            let text = cell.to_string();
            bytes += text.len();
            if bytes > FIRST_ROW_BYTES {
                return Err(ReadError::unreadable(message!(first_row_too_large)));
            } else if !text.trim().is_empty() && *first.get_or_insert(row) == row {
                cells.push((column, text));
            }
            Ok(first.is_none_or(|first| first == row) && cells.len() < 2048)
        })?;
        Ok(cells)
    }
}

/// The sheet that is read, and the others that have data.
pub(super) struct Choice {
    pub name: String,
    pub others: Vec<String>,
    /// Where no sheet is named: the visible ones among those, each with its first rows.
    pub candidates: Vec<(String, Vec<Labels>)>,
}

enum Event {
    Chosen(Choice),
    Rows(Vec<Row>),
    End(Result<()>),
}

pub(super) struct Workbook {
    events: Receiver<Event>,
    /// Takes read rows back to the parser, which fills their buffers again.
    spent: Sender<Vec<Row>>,
    rows: Vec<Row>,
    at: usize,
    ended: bool,
}

impl Workbook {
    pub fn open(path: &Path, container: Container, sheet: Option<String>, rules: Rules) -> Result<(Self, Choice)> {
        let ((out, events), (spent, reusable)) = (mpsc::sync_channel(4), mpsc::channel());
        let path = path.to_owned();
        let parse = move || {
            let result = parse(&path, container, sheet.as_deref(), &rules, &out, reusable);
            // Nobody listens if the caller has stopped reading.
            let _ = out.send(Event::End(result));
        };
        std::thread::Builder::new().name("workbook".into()).spawn(parse).map_err(ReadError::Io)?;
        match events.recv() {
            Ok(Event::Chosen(choice)) => Ok((Self { events, spent, rows: Vec::new(), at: 0, ended: false }, choice)),
            Ok(Event::End(Err(error))) => Err(error),
            _ => Err(panicked()),
        }
    }
}

impl Rows for Workbook {
    fn next(&mut self, row: &mut Row) -> Result<bool> {
        while self.at == self.rows.len() {
            if self.ended {
                return Ok(false);
            }
            match self.events.recv() {
                Ok(Event::Rows(rows)) => {
                    let _ = self.spent.send(std::mem::replace(&mut self.rows, rows));
                    self.at = 0;
                }
                Ok(Event::End(result)) => {
                    result?;
                    self.ended = true;
                }
                _ => return Err(panicked()),
            }
        }
        std::mem::swap(row, &mut self.rows[self.at]);
        self.at += 1;
        Ok(true)
    }
}

/// What is said of a workbook on which a parser has panicked, and of no other.
fn panicked() -> ReadError {
    ReadError::unreadable(message!(workbook_unreadable))
}

fn malformed(how: Message) -> ReadError {
    ReadError::unreadable(message!(workbook_damaged, how))
}

fn damaged(error: impl std::error::Error + 'static) -> ReadError {
    ReadError::damaged("workbook", &error)
}

fn too_many_cells(rules: &Rules) -> ReadError {
    ReadError::limit("loaded_cells", message!(too_many_cells, loaded_cells = rules.limits.loaded_cells))
}

fn too_many_merges() -> ReadError {
    ReadError::unreadable(message!(too_many_merges, most_merges = MOST_MERGES))
}

fn too_many_names() -> ReadError {
    ReadError::unreadable(message!(styles_too_large))
}

/// The visible sheets that have data.
pub(super) fn sheet_names(path: &Path, container: Container, rules: &Rules) -> Result<Vec<String>> {
    let list = || {
        let mut book = open_book(path, container, rules)?;
        let mut tabs = book.tabs();
        tabs.retain(|tab| tab.visible && tab.name != super::CHOICES_SHEET && book.has_data(&tab.name));
        Ok(tabs.into_iter().map(|tab| tab.name).collect())
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(list)).unwrap_or_else(|_| Err(panicked()))
}

fn open_book(path: &Path, container: Container, rules: &Rules) -> Result<Box<dyn Book>> {
    match container {
        Container::Compound => xls::open(path, rules),
        Container::Zip => match Package::open(path, rules)? {
            package if package.has("mimetype") || package.has("content.xml") => ods::open(package, rules),
            package if package.has("xl/workbook.bin") => xlsb::open(package, rules),
            package => xlsx::open(package, rules),
        },
    }
}

fn parse(
    path: &Path,
    container: Container,
    wanted: Option<&str>,
    rules: &Rules,
    out: &SyncSender<Event>,
    reusable: Receiver<Vec<Row>>,
) -> Result<()> {
    let mut book = open_book(path, container, rules)?;
    let tabs = book.tabs();
    let chosen = choose(&tabs, wanted)?;
    let mut parts = vec![tabs[chosen].name.as_str()];
    if chosen == 0 && book.is_continued() {
        let header = book.first_row(parts[0])?;
        let same = |tab: &&Tab| book.first_row(&tab.name).is_ok_and(|row| row == header);
        parts.extend(tabs[1..].iter().take_while(same).map(|tab| tab.name.as_str()));
    }
    let is_data = |tab: &&Tab| tab.name != super::CHOICES_SHEET;
    let others =
        tabs.iter().filter(is_data).filter(|tab| !parts.contains(&tab.name.as_str()) && book.has_data(&tab.name));
    let others: Vec<&Tab> = others.take(50).collect();
    let candidates = others.iter().filter(|tab| tab.visible && wanted.is_none());
    let choice = Choice {
        name: parts[0].to_owned(),
        candidates: candidates.map(|tab| (tab.name.clone(), book.labels(&tab.name))).collect(),
        others: others.iter().map(|tab| tab.name.clone()).collect(),
    };
    if out.send(Event::Chosen(choice)).is_err() {
        return Ok(());
    }

    let mut grid = Grid::new(rules, out, reusable);
    let result = parts.iter().enumerate().try_for_each(|(index, part)| {
        grid.begin_sheet(index as u64 * SHEET_ROWS, book.merges(part)?, book.hidden_rows(part));
        book.cells(part, &mut |row, column, cell, extras| grid.put(row, column, cell, extras))?;
        grid.end_row()
    });
    grid.send();
    result
}

fn choose(tabs: &[Tab], wanted: Option<&str>) -> Result<usize> {
    let Some(wanted) = wanted else {
        let first = tabs.iter().position(|tab| tab.visible).or((!tabs.is_empty()).then_some(0));
        return first.ok_or_else(|| ReadError::unreadable(message!(no_sheet_of_cells)));
    };
    let loosely = |name: &str| name.trim().to_lowercase();
    let exact = tabs.iter().position(|tab| tab.name == wanted);
    exact.or_else(|| tabs.iter().position(|tab| loosely(&tab.name) == loosely(wanted))).ok_or_else(|| {
        let message = message!(no_such_sheet, wanted = quoted(&wanted));
        ReadError::sheet(message, tabs.iter().take(200).map(|tab| tab.name.clone()).collect())
    })
}
