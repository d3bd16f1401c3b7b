//! Blocking work on a thread, which stops soon after its async side is dropped.

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use waybill_api::{Error, Result};
use waybill_sheets::{Cancellation, Cancelled};

pub struct CancelOnDrop(pub Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// The async side.
pub struct Background<T, R> {
    parcels: mpsc::Sender<Option<T>>,
    thread: JoinHandle<Result<R>>,
    _cancel: CancelOnDrop,
}

impl<T: Send + 'static, R: Send + 'static> Background<T, R> {
    pub fn start(work: impl FnOnce(Feed<T>) -> Result<R> + Send + 'static) -> Self {
        let (parcels, receiver) = mpsc::channel(4);
        let feed = Feed { parcels: receiver, cancellation: Cancellation::default() };
        let cancel = CancelOnDrop(feed.cancellation.clone());
        Self { parcels, thread: tokio::task::spawn_blocking(move || work(feed)), _cancel: cancel }
    }

    /// Returns false if the work has ended early. [`failure`](Self::failure) then says why.
    pub async fn send(&self, parcel: T) -> bool {
        self.parcels.send(Some(parcel)).await.is_ok()
    }

    pub async fn finish(mut self) -> Result<R> {
        let _ = self.parcels.send(None).await;
        (&mut self.thread).await?
    }

    /// Why the work has ended early.
    pub async fn failure(self) -> Error {
        self.finish().await.err().unwrap_or_else(|| Cancelled.into())
    }
}

/// The blocking side.
pub struct Feed<T> {
    parcels: mpsc::Receiver<Option<T>>,
    pub cancellation: Cancellation,
}

impl<T> Feed<T> {
    /// The next parcel, or `None` after the last. It is an error if the async side is gone.
    pub fn take(&mut self) -> Result<Option<T>, Cancelled> {
        self.cancellation.check()?;
        self.parcels.blocking_recv().ok_or(Cancelled)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[tokio::test]
    async fn dropping_the_async_side_stops_the_thread_and_its_writer() {
        let (report, outcome) = tokio::sync::oneshot::channel();
        let (open_gate, gate) = std::sync::mpsc::channel();
        let work = Background::<u8, ()>::start(move |mut feed| {
            gate.recv()?;
            let _ = report.send((feed.take().is_err(), feed.cancellation.guard(Vec::new()).write(b"x").is_err()));
            Ok(())
        });
        drop(work);
        open_gate.send(()).unwrap();
        assert_eq!(outcome.await.unwrap(), (true, true));
    }
}
