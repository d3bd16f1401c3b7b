//! The command line's grammar and help.

mod options;
#[cfg(test)]
mod reference;

use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use humantime_serde::re::humantime::parse_duration;
use waybill_api::TaskId;

pub use self::options::*;
use super::feeds::FeedCommand;
use super::users::UserCommand;

const EXAMPLES: &str = "\
Examples:
  waybill demo
  waybill import orders.xlsx --table orders --errors failed.xlsx
  waybill import prices.csv --table prices --mode upsert --key sku --confirm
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
  waybill import prices.csv --table prices --mode upsert --key sku --confirm
  waybill import 's3://drop/prices-*.zip' --table prices --mode sync --missing set:active=false --atomic
  waybill import countries.csv --table countries --create
  gunzip -c dump.tsv.gz | waybill import - --table events --columns id,at,body --null '\\N'")]
    Import(Import),
    /// Import a folder of files, or a workbook of sheets, into the tables that they are named after
    #[command(after_help = "The tables are loaded as one job, each after those that it refers to. With --errors OUT, \
each table's failed rows go to a file whose name ends in OUT's.

Examples:
  waybill load dump/ --no-trim
  waybill load shop.xlsx --mode upsert --errors failed.xlsx")]
    Load(Load),
    /// Say what an import would do, with no task and nothing written
    #[command(
        after_help = "Examples:\n  waybill check orders.xlsx --table orders\n  waybill check orders.xlsx --kind orders"
    )]
    Check(Check),
    /// Print a CREATE TABLE that fits a file
    #[command(after_help = "Example:\n  waybill schema orders.xlsx --table orders")]
    Schema(Schema),
    /// Write a table or a query to a file
    #[command(after_help = "Examples:
  waybill export --table orders --output orders.xlsx
  waybill export --table orders --output orders.csv --raw
  waybill export --query 'SELECT * FROM orders WHERE NOT paid' --output s3://reports/unpaid.csv
  waybill export --kind orders --output orders.xlsx")]
    Export(Export),
    /// Write a blank workbook for a table or a kind
    #[command(after_help = "Example:\n  waybill blank --table orders --output orders.xlsx")]
    Blank(Blank),
    /// Add a template for a table to waybill.toml
    #[command(after_help = "Example:\n  waybill init --table orders")]
    Init(Init),
    /// Check waybill.toml, or describe it to an editor
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Start a task of a kind from waybill.toml or from this program
    #[command(after_help = "Examples:
  waybill submit orders orders.xlsx --scope tenant_id=7
  waybill submit sales_report --param since=2024-01-01 --output sales.xlsx")]
    Submit(Submit),
    /// List the latest tasks
    #[command(after_help = "Example:\n  waybill list --all --status failed --since 1d")]
    List(List),
    /// Show a task and its executions
    Status(Show),
    /// Wait for a task to end
    Wait {
        /// The task or job
        id: TaskId,
        /// Give up after so long, such as 90s, with exit code 124; the task goes on
        #[arg(long, value_name = "TIME", value_parser = parse_duration)]
        timeout: Option<Duration>,
    },
    /// Show which imports touched a row of a table
    #[command(after_help = "It searches the tasks of all owners and scopes, unless --owner or --scope is given.

Examples:
  waybill history --table prices --key A-1
  waybill history --table order_lines --key SO-7,2 --scope tenant_id=7")]
    History(History),
    /// Show a task's receipts
    #[command(after_help = "Example:\n  waybill details 12 --status failed")]
    Details(Details),
    /// Save an export's file, an import's failed rows, or a task's input
    #[command(after_help = "Example:\n  waybill download 12 --output failed.xlsx")]
    Download(Download),
    /// Stop a task; what was committed stays
    Cancel {
        /// The task or job
        id: TaskId,
    },
    /// Let a task that shows its preview go on
    Confirm(Continue),
    /// Hold a task between batches
    Pause {
        /// The task or job
        id: TaskId,
    },
    /// Let a paused task go on
    Resume(Continue),
    /// Go on with the pending items of a failed or cancelled task
    Restart(Again),
    /// Try a task's failed items again, as a new task
    Retry(Again),
    /// Take back an import with its retries and corrections, or a job's imports
    Undo(Continue),
    /// Run and follow jobs of several steps
    #[command(subcommand)]
    Job(JobCommand),
    /// Load a partner's files, each once and in order
    #[command(subcommand)]
    Feed(FeedCommand),
    /// Run local servers, a worker and the workbench, until Ctrl-C
    Dev(Listen),
    /// Serve the HTTP API and the workbench, until SIGTERM or Ctrl-C
    #[command(after_help = "Example:\n  waybill serve --listen 0.0.0.0:8080")]
    Serve(Listen),
    /// Add, list and remove the users of the HTTP API
    #[command(subcommand)]
    User(UserCommand),
    /// Create or upgrade the ledger, tell it the kinds, and register Temporal's search attributes
    Migrate,
    /// Run tasks, until SIGTERM or Ctrl-C
    Worker(Worker),
    /// Check the database, the schema, Temporal, the store, the templates and the workers
    Doctor,
    /// Delete tasks that ended long ago, with their receipts and files
    #[command(after_help = "It takes the tasks of all owners and scopes, unless --owner or --scope is given.

Examples:
  waybill purge --older-than 90d
  waybill purge --older-than 30d --scope tenant_id=7")]
    Purge {
        /// How long ago a task must have ended, such as 90d
        #[arg(long, value_name = "AGE", value_parser = parse_duration)]
        older_than: Duration,
        /// Count them, and delete nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  waybill completions bash > ~/.local/share/bash-completion/completions/waybill")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Find the mistakes that show without a database
    Check,
    /// Print a JSON Schema of waybill.toml
    #[command(after_help = "Example:\n  waybill config schema > waybill.schema.json")]
    Schema,
}

#[derive(Subcommand)]
pub enum JobCommand {
    /// Start a job
    #[command(after_help = "Example:\n  waybill job run nightly --param dir=/data/2024-01-31")]
    Run(RunJob),
    /// List the latest jobs
    List(List),
    /// Show a job and its steps
    Status(Show),
    /// Stop a job and its running step
    Cancel {
        /// The task or job
        id: TaskId,
    },
    /// Go on from the step that failed
    Restart(Again),
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
