//! Moving the files that have loaded out of the way.

use waybill_ledger::FeedEntry;

use super::look::Visit;
use crate::error::Result;

impl Visit<'_> {
    /// Each file has one try in a look. One that fails keeps no other from loading or moving.
    pub async fn move_loaded(&mut self) -> Result<()> {
        let (ledger, feed) = (&self.engine.ledger, self.feed);
        let Some(folder) = feed.move_to.as_ref().filter(|_| !self.is_blind) else { return Ok(()) };
        loop {
            let entries = ledger.loaded_entries(&feed.name, self.moved_up_to).await?;
            for entry in &entries {
                self.moved_up_to = entry.file_id.unwrap_or(i64::MAX);
                let moved = self.move_one(entry, folder).await;
                if self.noting(None, moved)?.is_some() {
                    // Whatever has its name now is new to the next listing.
                    self.refresh().await?;
                    let mut lock = ledger.lock_feed(&feed.name, self.state.turn).await?;
                    lock.forget(entry).await?;
                    lock.commit().await?;
                }
            }
            if entries.is_empty() {
                return Ok(());
            }
        }
    }

    async fn move_one(&mut self, entry: &FeedEntry, folder: &str) -> Result<()> {
        let (site, from, folder) =
            (self.site().await?, self.feed.file(&entry.name), self.feed.from.folder().join(folder));
        let mut to = folder.join(&entry.name);
        if site.entry(&to).await?.is_some() {
            to = folder.join(&format!("{}-{}", entry.file_id.unwrap_or_default(), entry.name));
        }
        let is_the_loaded =
            async |file| Ok::<_, crate::ServiceError>(site.entry(file).await?.map(|it| it.stamp == entry.stamp));
        if is_the_loaded(&from).await? != Some(true) {
            return Ok(());
        }
        if let Err(error) = site.rename(&from, &to).await {
            // Another look may have been quicker.
            return if is_the_loaded(&from).await?.is_none() { Ok(()) } else { Err(error) };
        }
        // A new version may have come at the last moment.
        if !from.is_bucket() && is_the_loaded(&to).await? == Some(false) && site.entry(&from).await?.is_none() {
            site.rename(&to, &from).await?;
        }
        Ok(())
    }
}
