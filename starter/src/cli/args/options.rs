//! The arguments of the commands.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use chrono::{DateTime, Datelike, Local, NaiveDate, NaiveTime, TimeDelta, Utc};
use clap::Args;
use serde::Serialize;
use waybill_api::{DetailStatus, ErrorLimit, Language, Stage, Status, TaskId};
use waybill_imports::ImportMode;
use waybill_sheets::ReadOptions;
use waybill_sheets::write::Ending;

use super::{pair, parse_duration};

#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    pub file: InputFile,
    /// The table: NAME or SCHEMA.NAME
    #[arg(long)]
    pub table: String,
    /// First create the table, as `waybill schema` prints it
    #[arg(long)]
    pub create: bool,
    #[command(flatten)]
    pub correction: Correction,
    #[command(flatten)]
    pub matching: Matching,
    #[command(flatten)]
    pub verdicts: Verdicts,
    #[command(flatten)]
    pub control: Control,
    #[command(flatten)]
    pub reading: ReadOptions,
}

#[derive(Args)]
pub struct InputFile {
    /// A path, a store URL, or - for standard input
    #[arg(value_name = "FILE")]
    pub location: PathBuf,
    /// Take the newest of several files that match a *, as a sync always does
    #[arg(long)]
    pub newest: bool,
}

#[derive(Args)]
pub struct Load {
    /// A folder of files, or a workbook of sheets, each named after its table: a path or a store URL
    pub path: PathBuf,
    #[command(flatten)]
    pub matching: Matching,
    #[command(flatten)]
    pub verdicts: Verdicts,
    #[command(flatten)]
    pub control: Control,
    #[command(flatten)]
    pub reading: ReadOptions,
}

#[derive(Args)]
pub struct Schema {
    #[command(flatten)]
    pub file: InputFile,
    /// The table: NAME or SCHEMA.NAME [default: the file's name]
    #[arg(long)]
    pub table: Option<String>,
    /// The columns of its primary key [default: none, and one is suggested]
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    pub key: Vec<String>,
    #[command(flatten)]
    pub reading: ReadOptions,
}

#[derive(Args)]
pub struct Init {
    /// The table: NAME or SCHEMA.NAME
    #[arg(long)]
    pub table: String,
    /// The kind's name [default: the table's]
    #[arg(long, value_name = "NAME")]
    pub kind: Option<String>,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub file: InputFile,
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub matching: Matching,
    #[command(flatten)]
    pub verdicts: Verdicts,
    #[command(flatten)]
    pub reading: ReadOptions,
}

#[derive(Args)]
pub struct Blank {
    #[command(flatten)]
    pub target: Target,
    /// Where to write it [default: the table's or kind's name, with .xlsx]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The language of its hints: en or zh
    #[arg(long)]
    pub language: Option<Language>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Target {
    /// The table: NAME or SCHEMA.NAME
    #[arg(long)]
    pub table: Option<String>,
    /// A kind from waybill.toml or from this program
    #[arg(long)]
    pub kind: Option<String>,
}

/// The flags that are keys of a template.
#[derive(Args, Clone, Default, PartialEq, Serialize)]
pub struct Matching {
    /// What the file's rows do to the table [default: insert]
    #[arg(long)]
    pub mode: Option<ImportMode>,
    /// The columns that identify a row [default: the primary key]
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    pub key: Vec<String>,
    /// The unique index that identifies a row, which may be partial or on expressions
    #[arg(long, value_name = "NAME", conflicts_with = "key")]
    pub key_index: Option<String>,
    /// What happens to rows that repeat a key: they fail, identical ones merge, or the last wins [default: fail]
    #[arg(long, value_parser = ["fail", "merge", "last"])]
    pub duplicates: Option<String>,
    /// Take values for identity columns from the file, and advance their sequences
    #[arg(long)]
    pub identity: bool,
    /// Fail a file that has fewer rows
    #[arg(long, value_name = "N")]
    pub min_rows: Option<u64>,
    /// For a replace: delete only the stored rows whose values in these columns are among the file's [default: all rows]
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    pub replace_by: Option<Vec<String>>,
    /// For a sync: mark the rows that the file lacks, as in set:active=false [default: delete]
    #[arg(long, value_name = "set:COL=VALUE")]
    pub missing: Option<String>,
    /// For a sync: mark the rows that the file has, as in set:active=true
    #[arg(long, value_name = "set:COL=VALUE")]
    pub present: Option<String>,
    /// For a sync: fail if the file lacks more stored rows than N or N% [default: 20%]
    #[arg(long, value_name = "N")]
    pub max_missing: Option<ErrorLimit>,
}

impl Matching {
    pub fn mode(&self) -> ImportMode {
        self.mode.unwrap_or_default()
    }
}

#[derive(Args)]
pub struct Verdicts {
    /// Write the failed rows, with their reasons, to an xlsx or CSV file
    #[arg(long, value_name = "OUT")]
    pub errors: Option<PathBuf>,
    /// Fail once more rows than this have failed: N or N%
    #[arg(long, value_name = "N")]
    pub max_errors: Option<ErrorLimit>,
    /// The language of row messages, warnings and errors: en or zh
    #[arg(long)]
    pub language: Option<Language>,
}

#[derive(Args)]
pub struct Control {
    /// Show what would happen, and wait for a yes
    #[arg(long)]
    pub confirm: bool,
    /// Keep what `waybill undo` needs [default: in a mode that changes or removes rows, where key and rights allow]
    #[arg(long)]
    pub undoable: bool,
    /// Keep no undo, unless the kind asks for one
    #[arg(long, conflicts_with = "undoable")]
    pub no_undo: bool,
    /// Write all rows in one transaction, or none
    #[arg(long, conflicts_with = "rate")]
    pub atomic: bool,
    /// Write at most this many rows a second
    #[arg(long, value_name = "N")]
    pub rate: Option<NonZeroU32>,
    #[command(flatten)]
    pub start: Start,
}

#[derive(Args)]
pub struct Correction {
    /// Go on with this earlier task from a corrected file, and pass over the rows that are written
    #[arg(long, value_name = "ID")]
    pub corrects: Option<TaskId>,
}

#[derive(Args)]
pub struct Start {
    /// Make a repeat with this key mean the same task
    #[arg(long, value_name = "KEY")]
    pub instance_key: Option<String>,
    /// Return once it is queued
    #[arg(long)]
    pub detach: bool,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("rows").required(true))]
pub struct Export {
    /// The table or view: NAME or SCHEMA.NAME
    #[arg(long, group = "rows")]
    pub table: Option<String>,
    /// One SELECT
    #[arg(long, group = "rows", value_name = "SQL")]
    pub query: Option<String>,
    /// An import from waybill.toml, whose table is written so that it can be edited and imported again
    #[arg(long, group = "rows")]
    pub kind: Option<String>,
    /// A path, a store URL, or - for standard output; its extension chooses the format
    #[arg(long, short, value_name = "FILE", required_unless_present = "detach")]
    pub output: Option<PathBuf>,
    /// xlsx, csv, tsv, json, jsonl or parquet; the text ones may end in .gz [default: by the file's name, or xlsx with none]
    #[arg(long)]
    pub format: Option<Ending>,
    /// Start CSV with a byte order mark, by which Excel knows UTF-8
    #[arg(long)]
    pub bom: bool,
    /// In CSV, leave text that a spreadsheet would run as a formula as it is
    #[arg(long)]
    pub raw: bool,
    #[command(flatten)]
    pub start: Start,
}

#[derive(Args)]
pub struct Submit {
    /// The kind
    pub kind: String,
    /// A path, a store URL, or - for standard input
    pub file: Option<PathBuf>,
    /// Take the newest of several files that match a *, as a sync always does
    #[arg(long, requires = "file")]
    pub newest: bool,
    /// A parameter of the kind
    #[arg(long, value_name = "K=V", value_parser = pair)]
    pub param: Vec<(String, String)>,
    /// Where to write the file of an export, a handler or a processor
    #[arg(long, short, value_name = "FILE", conflicts_with = "errors")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub correction: Correction,
    #[command(flatten)]
    pub verdicts: Verdicts,
    #[command(flatten)]
    pub control: Control,
    #[command(flatten)]
    pub reading: ReadOptions,
}

#[derive(Args)]
pub struct List {
    /// Those of all owners
    #[arg(long)]
    pub all: bool,
    /// Only this kind
    #[arg(long)]
    pub kind: Vec<String>,
    /// Only these statuses, such as failed,partial_failed
    #[arg(long, value_delimiter = ',')]
    pub status: Vec<Status>,
    /// Only those created since then: an age such as 12h, a local date, or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub since: Option<DateTime<Utc>>,
    /// How many
    #[arg(long, default_value = "20")]
    pub limit: NonZeroU32,
}

fn moment(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let ago = || Utc::now().checked_sub_signed(TimeDelta::from_std(parse_duration(text).ok()?).ok()?);
    let midnight = || text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_local_timezone(Local).earliest();
    let moment = text.parse().ok().or_else(|| midnight().map(Into::into)).or_else(ago);
    moment
        .filter(|moment: &DateTime<Utc>| (1..=9999).contains(&moment.year()))
        .ok_or("expected an age such as 12h, a date such as 2024-01-31, or a time such as 2024-01-31T09:00:00Z")
}

#[derive(Args)]
pub struct Show {
    /// The task or job
    pub id: TaskId,
    /// Whoever owns it
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct History {
    /// The table: NAME or SCHEMA.NAME
    #[arg(long)]
    pub table: String,
    /// The row's primary key, or the key that an import used; several columns are separated by commas
    #[arg(long, allow_hyphen_values = true)]
    pub key: String,
}

#[derive(Args)]
pub struct Details {
    /// The task or job
    pub id: TaskId,
    /// validating or processing
    #[arg(long)]
    pub stage: Option<Stage>,
    /// pending, succeeded or failed
    #[arg(long)]
    pub status: Option<DetailStatus>,
    /// Only this page, from 1 [default: all]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    pub page: Option<u64>,
    /// Details a page
    #[arg(long, default_value = "100", value_parser = clap::value_parser!(u32).range(1..=1000), requires = "page")]
    pub page_size: u32,
}

#[derive(Args)]
pub struct Download {
    /// The task or job
    pub id: TaskId,
    /// Where to write it, or - for standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: PathBuf,
    /// Every row with its verdict, and not the failed ones alone
    #[arg(long)]
    pub all: bool,
    /// The failed rows, though the task has an output of its own
    #[arg(long, conflicts_with = "all")]
    pub failed: bool,
    /// The file that the task was given
    #[arg(long, conflicts_with_all = ["all", "failed"])]
    pub input: bool,
}

#[derive(Args)]
pub struct Continue {
    /// The task or job
    pub id: TaskId,
    /// Return without waiting for the task
    #[arg(long)]
    pub detach: bool,
}

#[derive(Args)]
pub struct Again {
    #[command(flatten)]
    pub task: Continue,
    #[command(flatten)]
    pub accepted: Accepted,
}

#[derive(Args)]
pub struct Accepted {
    /// Take the file as it stands where a question or a failed row has this code
    #[arg(long, value_name = "CODE,..", value_delimiter = ',', value_parser = waybill_sheets::ACCEPTABLE, hide_possible_values = true)]
    pub accept: Vec<String>,
}

#[derive(Args)]
pub struct RunJob {
    /// The job
    pub name: String,
    /// The file for the steps that read {upload}: a path, a store URL, or - for standard input
    pub file: Option<PathBuf>,
    /// Take the newest of several files that match a *
    #[arg(long, requires = "file")]
    pub newest: bool,
    /// A parameter of the job
    #[arg(long, value_name = "K=V", value_parser = pair)]
    pub param: Vec<(String, String)>,
    #[command(flatten)]
    pub accepted: Accepted,
    #[command(flatten)]
    pub correction: Correction,
    #[command(flatten)]
    pub start: Start,
}

#[derive(Args)]
pub struct Listen {
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<SocketAddr>,
}

#[derive(Args)]
pub struct Worker {
    /// Serve /healthz, /readyz and /metrics at this address
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<SocketAddr>,
    /// Exit once there is nothing to do
    #[arg(long, hide = true)]
    pub until_idle: bool,
}
