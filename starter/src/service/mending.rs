//! Seeing a task's file, and mending it.

use waybill_activities::{EditChanges, FileColumns, KeptEdits, Revision, RowPage, Verdicts, Versions};
use waybill_api::{Owner, Params, TaskId};

use super::{TaskService, check_page};
use crate::{Created, Download, Served};

/// Each page has the file read up to its last row, so large pages are the cheap ones.
const MAX_ROWS: u32 = 10_000;

impl TaskService {
    pub(crate) async fn columns(&self, id: TaskId, owner: &Owner, reading: &Params) -> Served<FileColumns> {
        self.service.columns(id, owner, reading).await
    }

    pub(crate) async fn failed_rows(&self, id: TaskId, owner: &Owner, page: u64, page_size: u32) -> Served<RowPage> {
        check_page(page, page_size, MAX_ROWS, "rows")?;
        self.service.failed_rows(id, owner, page, page_size).await
    }

    #[doc(hidden)]
    pub async fn revise(&self, id: TaskId, owner: &Owner, revision: Revision) -> Served<Created> {
        self.service.revise(id, owner, revision).await
    }

    pub(crate) async fn kept_edits(&self, id: TaskId, owner: &Owner, known: Option<&str>) -> Served<Option<KeptEdits>> {
        self.service.kept_edits(id, owner, known).await
    }

    pub(crate) async fn keep_edits(&self, id: TaskId, owner: &Owner, changes: EditChanges) -> Served<Versions> {
        self.service.keep_edits(id, owner, changes).await
    }

    pub(crate) async fn input(&self, id: TaskId, owner: &Owner) -> Served<Download> {
        self.service.input(id, owner).await
    }

    pub(crate) async fn verdicts(&self, id: TaskId, owner: &Owner, which: Verdicts, csv: bool) -> Served<Download> {
        self.service.download(id, owner, which, csv).await
    }
}
