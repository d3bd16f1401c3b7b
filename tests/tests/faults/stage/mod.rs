//! What the fault tests set up: servers that can fail, worker processes, imports and their checker.

mod bucket;
mod crew;
mod imports;
mod servers;
mod wire;

pub use self::bucket::{Bucket, Health};
pub use self::crew::Crew;
pub use self::imports::Imports;
pub use self::servers::Servers;
pub use self::wire::{Caught, Point};
