//! Feeds: each file that appears in a folder is loaded once, in the order of the names.
//!
//! All that a feed knows is in the ledger, so any number of looks may run at once, and any may end at any point.

mod definition;
mod judgement;
mod look;
mod moves;
mod review;
mod status;
mod take;

pub use self::definition::Feed;
pub use self::look::Look;
pub use self::status::{FeedStatus, Obstacle};
