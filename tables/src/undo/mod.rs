//! The kind `table_undo`, which takes an undoable import back.

mod batch;
mod children;
mod inspect;
mod precheck;
mod replaced;
mod stored;
mod triggered;

use sqlx::PgConnection;
use waybill_api::{Batch, Done, Error, InputMode, Items, Kind, Processor, Result, Selected, Source};

use crate::import::UNDO_KIND;
use crate::isolation::{BATCH_ROWS, retry_policy};

/// Deletes the rows that an import inserted, and restores those that it updated or deleted.
///
/// A row that was changed, deleted or referenced since fails alone and is left as it is. Nothing cascades.
#[derive(Clone, Copy, Debug)]
pub struct TableUndo {
    /// For an undo whose order does not matter.
    pub lanes: u32,
}

impl Processor for TableUndo {
    type Item = String;

    fn kind(&self) -> Kind {
        let kind = Kind::new(UNDO_KIND).title("Undo a table import");
        let mut kind = kind.batch_size(BATCH_ROWS).lanes(self.lanes).retry(retry_policy());
        waybill_api::engine::traits_mut(&mut kind).grows_batches = true;
        kind.input = InputMode::Receipts;
        kind
    }

    async fn precheck(&self, source: &Source, items: &mut Items<String>) -> Result<()> {
        precheck::run(source, items).await
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<String>, batch: &mut Batch) -> Result<Done> {
        self.process_batch(tx, vec![item], batch).await?.pop().ok_or_else(|| Error::abort(message!(row_without_result)))
    }

    async fn process_batch(
        &self,
        tx: &mut PgConnection,
        items: Vec<Selected<String>>,
        batch: &mut Batch,
    ) -> Result<Vec<Done>> {
        batch::undo(tx, &items, batch).await
    }
}
