//! The command line's grammar and help.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use waybill_api::{DetailStatus, ErrorLimit, Language, Stage, TaskId};

use super::users::UserCommand;

const EXAMPLES: &str = "\
Examples:
  waybill demo
  waybill import orders.xlsx --table orders --errors failed.xlsx
  waybill import prices.csv --table prices --mode upsert --key sku --confirm --undoable
  waybill export --table orders --output orders.xlsx

Settings (with none, local servers are used):
  DATABASE_URL, TEMPORAL_ADDRESS, WAYBILL_STORE, WAYBILL_CONFIG, WAYBILL_HOME, WAYBILL_DEPLOYMENT, WAYBILL_LOG

Exit codes:
  0 succeeded, 3 partial_failed, 4 failed, 5 cancelled, 2 wrong usage, 1 any other error";

/// Loads files and other batches into PostgreSQL, with a receipt for every row.
#[derive(Parser)]
#[command(name = "waybill", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Whose tasks these are [default: the OS user]
    #[arg(long, global = true, value_name = "NAME")]
    pub owner: Option<String>,
    /// A trusted value that confines the task, such as tenant_id=7
    #[arg(long, global = true, value_name = "K=V", value_parser = pair)]
    pub scope: Vec<(String, String)>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Import a sample workbook, and show the result
    Demo,
    /// Import a file into a table
    #[command(after_help = "Examples:
  waybill import orders.xlsx --table orders --errors failed.xlsx
  waybill import prices.csv --table prices --mode upsert --key sku --confirm --undoable
  gunzip -c dump.tsv.gz | waybill import - --table events --columns id,at,body --null '\\N'")]
    Import(Import),
    /// Say what an import would do, with no task and nothing written
    #[command(
        after_help = "Examples:\n  waybill check orders.xlsx --table orders\n  waybill check orders.xlsx --kind orders"
    )]
    Check(Check),
    /// Write a table to a file
    #[command(after_help = "Examples:
  waybill export --table orders --output orders.xlsx
  waybill export --table orders --output orders.csv --raw")]
    Export(Export),
    /// Write a blank workbook for a table or a kind
    #[command(after_help = "Example:\n  waybill template --table orders --output orders.xlsx")]
    Template(Blank),
    /// Start a task of a kind from waybill.toml or from this program
    #[command(after_help = "Examples:
  waybill submit orders orders.xlsx --scope tenant_id=7
  waybill submit sales_report --param since=2024-01-01 --output sales.xlsx")]
    Submit(Submit),
    /// List the latest tasks
    List(List),
    /// Show a task and its executions
    Status { id: TaskId },
    /// Wait for a task to end
    Wait { id: TaskId },
    /// Show a task's receipts
    #[command(after_help = "Example:\n  waybill details 12 --status failed")]
    Details(Details),
    /// Save an export's file, or an import's failed rows
    #[command(after_help = "Example:\n  waybill download 12 --output failed.xlsx")]
    Download(Download),
    /// Stop a task; what was committed stays
    Cancel { id: TaskId },
    /// Let a task that shows its preview go on
    Confirm(Continue),
    /// Hold a task between batches
    Pause { id: TaskId },
    /// Let a paused task go on
    Resume(Continue),
    /// Go on with the pending items of a failed or cancelled task
    Restart(Continue),
    /// Try a task's failed items again, as a new task
    Retry(Continue),
    /// Take back an undoable import, as a new task
    Undo(Continue),
    /// Run and follow jobs of several steps
    #[command(subcommand)]
    Job(JobCommand),
    /// Run local servers, a worker and the workbench, until Ctrl-C
    Dev(Listen),
    /// Serve the HTTP API and the workbench, until SIGTERM or Ctrl-C
    #[command(after_help = "Example:\n  waybill serve --listen 0.0.0.0:8080")]
    Serve(Listen),
    /// Add, list and remove the users of the HTTP API
    #[command(subcommand)]
    User(UserCommand),
    /// Create or upgrade the ledger
    Migrate,
    /// Run tasks, until SIGTERM or Ctrl-C
    Worker(Worker),
    /// Check the database, the schema, Temporal, the store, the templates and the workers
    Doctor,
    /// Delete tasks that ended long ago, with their receipts and files
    #[command(after_help = "Example:\n  waybill purge --older-than 90d")]
    Purge {
        /// How long ago a task must have ended, such as 90d
        #[arg(long, value_name = "AGE", value_parser = humantime_serde::re::humantime::parse_duration)]
        older_than: Duration,
        /// Count them, and delete nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  waybill completions bash > ~/.local/share/bash-completion/completions/waybill")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum JobCommand {
    /// Start a job
    #[command(after_help = "Example:\n  waybill job run nightly --param dir=/data/2024-01-31")]
    Run {
        name: String,
        /// A parameter of the job
        #[arg(long, value_name = "K=V", value_parser = pair)]
        param: Vec<(String, String)>,
        #[command(flatten)]
        start: Start,
    },
    /// List the latest jobs
    List(List),
    /// Show a job and its steps
    Status { id: TaskId },
    /// Stop a job and its running step
    Cancel { id: TaskId },
    /// Go on from the step that failed
    Restart(Continue),
}

#[derive(Args)]
pub struct Import {
    /// A path, a store URL, or - for standard input
    pub file: PathBuf,
    /// The table: NAME or SCHEMA.NAME
    #[arg(long)]
    pub table: String,
    #[command(flatten)]
    pub matching: Matching,
    #[command(flatten)]
    pub verdicts: Verdicts,
    #[command(flatten)]
    pub control: Control,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Check {
    /// A path, a store URL, or - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub matching: Matching,
    #[command(flatten)]
    pub verdicts: Verdicts,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Blank {
    /// A kind from waybill.toml or from this program
    #[arg(value_name = "KIND", group = "Target")]
    pub name: Option<String>,
    #[command(flatten)]
    pub target: Target,
    /// Where to write it [default: the table's or kind's name, with .xlsx]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The language of its hints: en or zh
    #[arg(long, alias = "lang")]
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

#[derive(Args, Default)]
pub struct Matching {
    /// What happens to a row whose key is in the table [default: insert]
    #[arg(long, value_parser = ["insert", "upsert", "skip-existing"])]
    pub mode: Option<String>,
    /// The columns that identify a row [default: the primary key]
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    pub key: Vec<String>,
    /// Take values for identity columns from the file, and advance their sequences
    #[arg(long)]
    pub identity: bool,
}

#[derive(Args)]
pub struct Verdicts {
    /// Write the failed rows, with their reasons, to an xlsx or CSV file
    #[arg(long, value_name = "OUT")]
    pub errors: Option<PathBuf>,
    /// Fail once more rows than this have failed: N or N%
    #[arg(long, value_name = "N")]
    pub max_errors: Option<ErrorLimit>,
    /// The language of row messages: en or zh
    #[arg(long, alias = "lang")]
    pub language: Option<Language>,
}

#[derive(Args)]
pub struct Control {
    /// Show what would happen, and wait for a yes
    #[arg(long)]
    pub confirm: bool,
    /// Keep what `waybill undo` needs
    #[arg(long)]
    pub undoable: bool,
    /// Write at most this many rows a second
    #[arg(long, value_name = "N")]
    pub rate: Option<NonZeroU32>,
    #[command(flatten)]
    pub start: Start,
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

/// Each of these becomes the parameter of its name.
#[derive(Args, serde::Serialize)]
#[command(next_help_heading = "How the file is read")]
pub struct Reading {
    /// The sheet [default: the first visible one]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The encoding of text, such as gbk or windows-1252 [default: UTF-8]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// The separator: one character, or tab [default: the one under which the columns are found]
    #[arg(long, value_name = "CHAR")]
    separator: Option<String>,
    /// The header's row number [default: the row in which the columns are found]
    #[arg(long, value_name = "N")]
    header_row: Option<u64>,
    /// The columns of a file that has no header
    #[arg(long, value_name = "COL,..")]
    columns: Option<String>,
    /// The text that stands for NULL
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Option<String>,
    /// Keep the white space around text
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    no_trim: bool,
    /// The XML element that holds one row
    #[arg(long, value_name = "NAME")]
    record: Option<String>,
    /// How 03/04/2024 is read
    #[arg(long, value_parser = ["dmy", "mdy"])]
    date_order: Option<String>,
    /// The decimal mark
    #[arg(long, value_parser = ["point", "comma"])]
    decimal: Option<String>,
    /// The zone of times that name none [default: the database's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// Read the file's HEADER as this COLUMN, or leave it out with HEADER=
    #[arg(long = "header", value_name = "HEADER=COLUMN", value_parser = pair)]
    #[serde(skip)]
    pub headers: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Export {
    /// The table or view: NAME or SCHEMA.NAME
    #[arg(long)]
    pub table: String,
    /// Where to write it, or - for standard output; its extension chooses the format
    #[arg(long, short, value_name = "FILE", required_unless_present = "detach")]
    pub output: Option<PathBuf>,
    /// The format [default: by the extension, else xlsx]
    #[arg(long, value_parser = ["xlsx", "csv", "jsonl"])]
    pub format: Option<String>,
    /// In CSV, leave text that a spreadsheet would run as a formula as it is
    #[arg(long)]
    pub raw: bool,
    #[command(flatten)]
    pub start: Start,
}

#[derive(Args)]
pub struct Submit {
    pub kind: String,
    /// A path, a store URL, or - for standard input
    pub file: Option<PathBuf>,
    /// A parameter of the kind
    #[arg(long, value_name = "K=V", value_parser = pair)]
    pub param: Vec<(String, String)>,
    /// Where to write the file of an export or a handler
    #[arg(long, short, value_name = "FILE", conflicts_with = "errors")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub verdicts: Verdicts,
    #[command(flatten)]
    pub control: Control,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct List {
    /// Only this kind
    #[arg(long)]
    pub kind: Vec<String>,
    /// How many
    #[arg(long, default_value = "20")]
    pub limit: NonZeroU32,
}

#[derive(Args)]
pub struct Details {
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
    pub id: TaskId,
    /// Where to write it, or - for standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: PathBuf,
    /// Every row with its verdict, and not the failed ones alone
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct Continue {
    pub id: TaskId,
    /// Return without waiting for the task
    #[arg(long)]
    pub detach: bool,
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

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
