//! Waybill's ledger in PostgreSQL, and its stored files. Every statement on the `sys_*` tables is here.
//!
//! Lock order: instance of a job that runs once, owner, fence, task row or chunk, target. An internal crate of `waybill`, with no stable API.
//!
//! What `waybill` calls, and what is large and has many callers, is `#[boxed]`. A plain `async fn` would be compiled
//! again in each crate, and each codegen unit, that awaits it.
#![allow(missing_docs, reason = "internal: an item is documented where its name is not enough")]

mod actions;
mod announcements;
mod chunks;
mod create;
mod details;
mod edits;
mod ending;
mod error;
mod escape;
mod fence;
mod gate;
mod handle;
mod history;
mod hold;
mod identity;
mod interruptions;
mod kept_edits;
mod lanes;
mod lineage;
mod listing;
mod loads;
mod losses;
mod notices;
mod phases;
mod pools;
mod purge;
mod rates;
mod reconcile;
mod record;
mod retention;
mod rules;
mod schema;
mod search;
mod spool;
mod steps;
mod store;
mod syncs;
mod text;
mod transaction;
mod users;

pub use self::announcements::Announcement;
pub use self::chunks::{ChunkState, NOT_IN_THE_FILE, Place, SegmentRef};
pub use self::create::{Admission, NewTask};
pub use self::details::{DetailFilter, DetailPage, Only, UndoRecord};
pub use self::edits::HeaderSet;
pub use self::ending::{Ending, Results};
pub use self::error::{Error, Result, database_outage, is_connection_limit};
pub use self::fence::{Attempt, Blocked, ExecutionId, Span};
pub use self::gate::{Marks, Receipts};
pub use self::handle::Ledger;
pub use self::history::Touch;
pub use self::interruptions::Deferred;
pub use self::kept_edits::{KeptEdit, Room, Subject};
pub use self::lineage::MarkedItem;
pub use self::listing::TaskFilter;
pub use self::loads::{EarlierLoad, Load, LoadedPart, earlier_loads};
pub use self::phases::PrecheckEnd;
pub use self::pools::{LaneConnection, Pools, QUEUE_TIME, ServerInfo, socket_folder};
pub use self::purge::{Purge, Purged};
pub use self::rates::Turn;
pub use self::reconcile::{Backlog, DueTask};
pub use self::record::Record;
pub use self::rules::Effect;
pub use self::schema::migrate;
pub use self::search::Search;
pub use self::spool::Segment;
pub use self::store::{LocalFile, ResultFile, Store, StoreTrouble, Stored, choose_tls_provider};
pub use self::text::clip;
pub use self::transaction::BatchTransaction;
pub use self::users::scope_names;
pub use self::{handle::LOCAL_DEPLOYMENT, identity::Identity};
