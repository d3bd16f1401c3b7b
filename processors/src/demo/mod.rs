//! Two small processors that show the whole path of a task. Both write to the table `demo_batch_item`.

mod excel;
mod table;
mod zip;

pub use self::excel::{DemoExcel, DemoRow};
pub use self::zip::{DemoEntry, DemoZip};
