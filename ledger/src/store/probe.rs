//! Tries each right that tasks need of the store.

use async_recursion::async_recursion as boxed;
use bytes::Bytes;
use futures::TryStreamExt;

use super::{Store, StoreTrouble, path};
use crate::{Error, Result};

impl Store {
    /// Writes, reads, lists and deletes a small file, and asks for one that is not there.
    #[boxed]
    pub async fn probe(&self) -> Result<()> {
        let key = self.upload_key();
        self.needs("write a file", "s3:PutObject", self.put(&key, Bytes::from_static(b"probe")).await)?;
        let read = async {
            let lost = || Error::Damaged("the store lost a file that it had just accepted".into());
            self.needs("read a file", "s3:GetObject", self.get(&key).await)?.ok_or_else(lost)?;
            let listed = self.objects.list(Some(&path(&self.task_folder(0)))).try_next().await;
            self.needs("list files", "s3:ListBucket", listed.map_err(Error::from))?;
            // A right to list that is tied to a prefix passes the test above, and fails this one.
            let missing = self.stamp(&self.upload_key()).await;
            self.needs("tell a missing file from a forbidden one", "s3:ListBucket on the whole bucket", missing)
        };
        let (read, deleted) = (read.await, self.delete(&key).await);
        read.and(self.needs("delete a file", "s3:DeleteObject", deleted))
    }

    fn needs<T>(&self, action: &str, right: &str, tried: Result<T>) -> Result<T> {
        match &tried {
            Err(Error::Store(cause)) if !self.is_local() && StoreTrouble::of(cause) != StoreTrouble::Down => {
                Err(Error::Damaged(format!("cannot {action}, which needs {right}: {cause}")))
            }
            _ => tried,
        }
    }
}
