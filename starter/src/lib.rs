//! A durable batch engine for PostgreSQL: every item gets a receipt that commits with its data.
//!
//! Implement a [`Processor`], an [`Import`](parts::Import) or a [`Handler`], and hand it to [`Waybill`]. Its
//! [`main`](Waybill::main) is the whole command line, worker and server. Its [`connect`](Waybill::connect) gives an
//! application a [`TaskService`]. [`testing`] runs a processor in a test.
//!
//! ```no_run
//! use waybill::{Done, Kind, PgConnection, Result, Source, Waybill, parts::Import, sqlx};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Contact {
//!     email: String,
//! }
//!
//! struct Contacts;
//!
//! impl Import for Contacts {
//!     type Row = Contact;
//!
//!     fn kind(&self) -> Kind {
//!         Kind::new("contacts")
//!     }
//!
//!     async fn write(&self, tx: &mut PgConnection, contact: Contact, _: &Source) -> Result<Done> {
//!         sqlx::query("INSERT INTO contacts VALUES ($1)").bind(contact.email).execute(tx).await?;
//!         Ok(Done::inserted())
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     Waybill::new().processor(Contacts.into_processor()).main()
//! }
//! ```

#[macro_use]
extern crate waybill_messages;

mod app;
mod built_in;
mod cli;
mod config;
mod database_url;
pub mod http;
#[cfg(test)]
mod manual;
mod run_options;
mod service;
mod settings;
pub mod testing;

pub use waybill_activities::{Created, Download, ErrorKind, Job, ServiceError, Step, Submission};
pub use waybill_api::{
    Action, Answer, Batch, Change, ChildPreview, CitedCell, Context, Detail, DetailStatus, Done, Earlier, Error,
    ErrorLimit, Event, Execution, FailedItem, FailureGroup, Handler, Hold, InputMode, Item, Items, Kind, Language,
    Link, Listener, Message, Notice, Options, Outcome, Owner, Param, ParamType, Params, PgConnection, PgPool, Phase,
    Pipeline, Preview, Problem, Processor, Question, Reaction, Reader, Report, Result, RetryPolicy, Run, Scope,
    Selected, Source, Stage, Status, StepSummary, Summary, Task, TaskId, Transform, Writer, sqlx,
};
pub use waybill_processors::parts;

pub use self::app::Waybill;
pub use self::service::{DetailPage, DetailQuery, ResultFile, TaskService};
pub use self::settings::Settings;

/// The bases of an export: of a query, and of rows that come from code.
pub mod export {
    pub use waybill_tables::export::{Export, Exported, FileFormat, QueryExport, Rows};
}

type Served<T> = std::result::Result<T, ServiceError>;
