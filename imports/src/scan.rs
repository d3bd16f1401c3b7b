//! One reading of a file, on a thread of its own.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use waybill_api::{Result, Source, engine};
use waybill_messages::Diagnostic;
use waybill_sheets::read::{Input, Limits};
use waybill_sheets::rows::{RowReader, Schema};
use waybill_sheets::values::{Repertoire, ValueOptions};
use waybill_sheets::{Cancelled, ReadOptions};

use crate::CancelOnDrop;
use crate::view::Stored;

/// The rows that are checked together, unless they pass `BLOCK_BYTES` first.
pub const BLOCK_ROWS: usize = 2_000;
pub const BLOCK_BYTES: usize = 4 << 20;
/// The blocks that are checked side by side, where reading is ahead of the checks.
const BLOCKS_AT_ONCE: usize = 4;

/// What a task's file is read into.
pub trait Destination: Send + Sync + 'static {
    type Parser: Parser;

    fn columns(&self) -> Columns;

    /// For a file whose headers fit the columns.
    fn parser(self: Arc<Self>, reader: RowReader) -> Result<Self::Parser>;
}

/// A destination's columns, and how a file is read into them.
pub struct Columns {
    pub schema: Schema,
    /// For each of the first columns, those that give its value.
    pub sources: Vec<Vec<usize>>,
    /// For each of the first columns, the values that it allows.
    pub choices: Vec<Vec<String>>,
    pub read: ReadOptions,
    pub values: ValueOptions,
    pub limits: Limits,
}

/// Makes a destination's rows of a file's cells. All of it blocks.
pub trait Parser: Send + 'static {
    type Row: Row;

    fn reader(&mut self) -> &mut RowReader;

    /// The row that the reader is at.
    fn parse(&mut self) -> Result<Self::Row>;

    /// Moves on to the next item, which may take several of the file's rows.
    fn next(&mut self) -> Result<Option<Self::Row>> {
        if self.reader().advance()? { self.parse().map(Some) } else { Ok(None) }
    }

    /// The names of the columns that a sample shows.
    fn sampled_columns(&self) -> Vec<String>;

    /// What the row that the reader is at would store in those.
    fn sample(&mut self) -> Result<Vec<Stored>>;

    /// The warnings and questions, once the file has ended.
    fn finish(self) -> Vec<Diagnostic>;
}

pub trait Row: Send + 'static {
    fn no(&self) -> i64;

    /// About how much memory it takes.
    fn bytes(&self) -> usize;

    /// Whether the file has it as a row of data: not damaged, no total and not left out.
    fn is_data(&self) -> bool;

    fn passes(&self) -> bool;

    fn origin(&mut self) -> &mut Origin;
}

/// Whether a row has been written before.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Origin {
    New,
    /// The file is a result that says so.
    MarkedWritten,
    /// An earlier task of its chain has written it, so it is no item of this one.
    Written,
}

impl Origin {
    /// As far as the file tells.
    pub fn of(reader: &RowReader) -> Self {
        if reader.is_marked_written() { Self::MarkedWritten } else { Self::New }
    }
}

/// Opens the file and matches its headers. The parser stops soon after the guard is dropped.
pub async fn open<D: Destination>(source: &Source, destination: &Arc<D>) -> Result<(D::Parser, CancelOnDrop)> {
    let Columns { schema, read, values, limits, .. } = destination.columns();
    let input = crate::input(source, read, limits).await?;
    let cancel = CancelOnDrop(input.cancellation.clone());
    let reader = spawn_blocking(move || RowReader::open(input, schema, &values)).await??;
    Ok((destination.clone().parser(reader)?, cancel))
}

pub struct Scan<R> {
    blocks: mpsc::Receiver<Block<R>>,
    thread: JoinHandle<Result<Vec<Diagnostic>>>,
    pub(crate) heading: Heading,
    pub(crate) rows: u64,
    pub(crate) bytes_read: u64,
    _cancel: CancelOnDrop,
}

/// Rows, and [how far](RowReader::bytes_read) the file was read for them.
type Block<R> = (Vec<R>, u64);

/// What is known of a file once it is open.
pub(crate) struct Heading {
    /// With the sheet, separator and header row that were found.
    pub options: ReadOptions,
    pub header_set: String,
    /// The columns that a file may fill, and that this one does not.
    pub unfilled: Vec<String>,
    pub is_result: bool,
}

impl<R: Row> Scan<R> {
    pub fn start((mut parser, cancel): (impl Parser<Row = R>, CancelOnDrop)) -> Self {
        let reader = parser.reader();
        let (options, header_set) = (reader.input().options.clone(), reader.header_set());
        let heading = Heading { options, header_set, unfilled: reader.unfilled(), is_result: reader.is_result() };
        let (sender, blocks) = mpsc::channel(BLOCKS_AT_ONCE);
        let thread = spawn_blocking(move || send_all(parser, &sender));
        Self { blocks, thread, heading, rows: 0, bytes_read: 0, _cancel: cancel }
    }

    pub async fn next(&mut self) -> Option<Vec<Vec<R>>> {
        let mut blocks = Vec::new();
        self.blocks.recv_many(&mut blocks, BLOCKS_AT_ONCE).await;
        self.bytes_read = blocks.last()?.1;
        self.rows += blocks.iter().map(|(rows, _)| rows.len() as u64).sum::<u64>();
        Some(blocks.into_iter().map(|(rows, _)| rows).collect())
    }

    /// The warnings and questions, or why the blocks have ended before the file.
    pub async fn finish(&mut self) -> Result<Vec<Diagnostic>> {
        (&mut self.thread).await?
    }
}

fn send_all<P: Parser>(mut parser: P, blocks: &mpsc::Sender<Block<P::Row>>) -> Result<Vec<Diagnostic>> {
    let (mut block, mut bytes) = (Vec::with_capacity(BLOCK_ROWS), 0);
    while let Some(row) = parser.next()? {
        bytes += row.bytes();
        block.push(row);
        if block.len() == BLOCK_ROWS || bytes > BLOCK_BYTES {
            let rows = std::mem::replace(&mut block, Vec::with_capacity(BLOCK_ROWS));
            blocks.blocking_send((rows, parser.reader().bytes_read())).or(Err(Cancelled))?;
            bytes = 0;
        }
    }
    if !block.is_empty() {
        blocks.blocking_send((block, parser.reader().bytes_read())).or(Err(Cancelled))?;
    }
    Ok(parser.finish())
}

/// The task's file. Its path is valid while a clone of the source lives.
pub async fn input(source: &Source, options: ReadOptions, limits: Limits) -> Result<Input> {
    let (path, name) = (source.file().await?.to_owned(), source.name().to_owned());
    let edits = crate::earlier(source).edits().await?.map(Arc::new);
    // A template's mapping serves files of several kinds, where a task's own was made for this one.
    let own =
        ReadOptions::default().with(source.params().iter().filter(|(name, _)| *name == "headers")).unwrap_or_default();
    let mapped = own.headers.into_iter().filter(|pair| !pair.1.is_empty() && options.headers.contains(pair));
    let mapped = mapped.map(|(header, _)| header).collect();
    let mut input = Input::new(path, name, options, limits);
    (input.edits, input.mapped) = (edits, mapped);
    Ok(input)
}

/// `time_zone` is spelt as it is written after a time.
pub fn value_options(source: &Source, options: &ReadOptions, time_zone: Option<String>) -> ValueOptions {
    let repertoire =
        engine::facts(source).repertoire.characters().map(|(encoding, held)| Repertoire { encoding, held });
    ValueOptions { time_zone, repertoire, ..options.values() }
}
