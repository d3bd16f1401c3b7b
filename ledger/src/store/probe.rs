//! Tries each right that tasks need of the store.

use async_recursion::async_recursion as boxed;
use bytes::Bytes;
use futures::TryStreamExt;
use waybill_messages::{Message, message};

use super::{Store, StoreTrouble, path};
use crate::{Error, Result};

impl Store {
    /// Writes, reads, lists and deletes a small file, and asks for one that is not there.
    #[boxed]
    pub async fn probe(&self) -> Result<()> {
        let key = self.upload_key();
        self.needs(message!(probe_write), "s3:PutObject", self.put(&key, Bytes::from_static(b"probe")).await)?;
        let read = async {
            let lost = || Error::Damaged(message!(probe_lost_file));
            self.needs(message!(probe_read), "s3:GetObject", self.get(&key).await)?.ok_or_else(lost)?;
            let listed = self.objects.list(Some(&path(&self.task_folder(0)))).try_next().await;
            self.needs(message!(probe_list), "s3:ListBucket", listed.map_err(Error::from))?;
            // A right to list that is tied to a prefix passes the test above, and fails this one.
            let missing = self.stamp(&self.upload_key()).await;
            self.needs(message!(probe_missing), message!(probe_whole_bucket), missing)
        };
        let (read, deleted) = (read.await, self.delete(&key).await);
        read.and(self.needs(message!(probe_delete), "s3:DeleteObject", deleted))
    }

    fn needs<T>(&self, action: Message, right: impl Into<Message>, tried: Result<T>) -> Result<T> {
        match &tried {
            Err(Error::Store(cause)) if !self.is_local() && StoreTrouble::of(cause) != StoreTrouble::Down => {
                Err(Error::Damaged(message!(probe_failed, action, right = right.into(), cause)))
            }
            _ => tried,
        }
    }
}
