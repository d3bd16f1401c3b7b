//! Waybill's ledger in PostgreSQL, and its stored files. Every statement on the `sys_*` tables is here.
//!
//! Lock order: feed, instance of a job that runs once, owner, fence, task row or chunk, target. An internal crate of `waybill`, with no stable API.
//!
//! What `waybill` calls, and what is large and has many callers, is `#[boxed]`. A plain `async fn` would be compiled
//! again in each crate, and each codegen unit, that awaits it.
#![allow(missing_docs, reason = "internal: an item is documented where its name is not enough")]

#[macro_use]
extern crate waybill_messages;

mod announcements;
mod chunks;
mod create;
mod details;
mod edits;
mod ending;
mod error;
mod feeds;
mod fence;
mod gate;
mod handle;
mod interruptions;
mod lanes;
mod lineage;
mod listing;
mod loads;
mod phases;
mod pools;
mod purge;
mod reconcile;
mod record;
mod retention;
mod rules;
mod spool;
mod steps;
mod store;
mod submitted;
mod text;
mod undo;
mod users;

pub use self::announcements::{Announcement, News};
pub use self::chunks::{ChunkState, NOT_IN_THE_FILE, Place, SegmentRef};
pub use self::create::{Admission, NewTask};
pub use self::details::{DetailFilter, DetailPage, Only, Touch};
pub use self::edits::{HeaderSet, KeptEdit, Room, Subject};
pub use self::ending::{Ending, Results};
pub use self::error::{Error, Result, database_outage, is_connection_limit};
pub use self::feeds::{FeedEntry, FeedFile, FeedLock, FeedState, FileHold, FileOutcome, Precedents, Sighting};
pub use self::fence::{Attempt, BatchTransaction, Blocked, ExecutionId, Span};
pub use self::gate::{Marks, Receipts};
pub use self::handle::{Identity, LOCAL_DEPLOYMENT, Ledger, migrate};
pub use self::interruptions::{Deferred, Turn};
pub use self::lineage::MarkedItem;
pub use self::listing::{Search, TaskFilter};
pub use self::loads::{EarlierLoad, Load, LoadedPart, earlier_loads};
pub use self::phases::PrecheckEnd;
pub use self::pools::{LaneConnection, Pools, QUEUE_TIME, ServerInfo, socket_folder};
pub use self::purge::{Purge, Purged};
pub use self::reconcile::{Backlog, DueTask};
pub use self::record::Record;
pub use self::rules::Effect;
pub use self::spool::{Segment, SegmentWriter};
pub use self::store::{Bucket, LocalFile, Object, ResultFile, Store, StoreTrouble, Stored, choose_tls_provider};
pub use self::submitted::AnnouncedKind;
pub use self::text::clip;
pub use self::undo::UndoRecord;
pub use self::users::scope_names;
