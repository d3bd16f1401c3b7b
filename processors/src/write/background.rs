//! A blocking writer that is fed from async code, and stops when that code is dropped.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use waybill_api::{Error, Result};

/// The async side.
pub(crate) struct Background<T, R> {
    parcels: mpsc::Sender<Option<T>>,
    thread: JoinHandle<Result<R>>,
    stop: Stop,
}

impl<T: Send + 'static, R: Send + 'static> Background<T, R> {
    pub(crate) fn start(work: impl FnOnce(Feed<T>) -> Result<R> + Send + 'static) -> Self {
        let (parcels, receiver) = mpsc::channel(4);
        let stop = Stop::default();
        let feed = Feed { parcels: receiver, stop: stop.clone() };
        Self { parcels, thread: tokio::task::spawn_blocking(move || work(feed)), stop }
    }

    /// Returns false if the work has ended early. [`failure`](Self::failure) then says why.
    pub(crate) async fn send(&self, parcel: T) -> bool {
        self.parcels.send(Some(parcel)).await.is_ok()
    }

    pub(crate) async fn finish(mut self) -> Result<R> {
        let _ = self.parcels.send(None).await;
        (&mut self.thread).await?
    }

    /// Why the work has ended early.
    pub(crate) async fn failure(self) -> Error {
        self.finish().await.err().unwrap_or_else(stopped)
    }
}

impl<T, R> Drop for Background<T, R> {
    fn drop(&mut self) {
        self.stop.0.store(true, Ordering::Relaxed);
    }
}

/// The blocking side.
pub(crate) struct Feed<T> {
    parcels: mpsc::Receiver<Option<T>>,
    pub stop: Stop,
}

impl<T> Feed<T> {
    /// The next parcel, or `None` after the last. It is an error if the async side is gone.
    pub(crate) fn next(&mut self) -> Result<Option<T>> {
        self.stop.check()?;
        self.parcels.blocking_recv().ok_or_else(stopped)
    }
}

/// Whether anybody still waits for the work.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(stopped()) } else { Ok(()) }
    }

    /// A writer that fails when the work is stopped, which ends a long call into a library.
    pub(super) fn guard<W: Write>(&self, writer: W) -> impl Write + use<W> {
        Guarded { writer, stop: Some(self.clone()) }
    }
}

fn stopped() -> Error {
    Error::abort("the task has stopped")
}

struct Guarded<W> {
    writer: W,
    /// Gone once it has failed a write, since `zip` prints to stderr if it cannot close its archive when dropped.
    stop: Option<Stop>,
}

impl<W: Write> Write for Guarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.stop.take_if(|stop| stop.check().is_err()) {
            Some(_) => Err(io::Error::other(stopped().to_string())),
            None => self.writer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::write::{Destination, XlsxWriter};

    #[tokio::test]
    async fn dropping_the_async_side_stops_the_thread_and_its_writer() {
        let (report, outcome) = tokio::sync::oneshot::channel();
        let work = Background::<u8, ()>::start(move |mut feed| {
            let _ = report.send((feed.next().is_err(), feed.stop.guard(Vec::new()).write(b"x").is_err()));
            Ok(())
        });
        drop(work);
        assert_eq!(outcome.await.unwrap(), (true, true));
    }

    #[test]
    fn a_workbook_that_is_stopped_while_it_is_saved_gives_an_error() {
        let (folder, stop) = (tempfile::tempdir().unwrap(), Stop::default());
        let writer =
            XlsxWriter::create(&Destination::create(&folder.path().join("out")).unwrap(), "", &[], stop.clone())
                .unwrap();
        stop.0.store(true, Ordering::Relaxed);
        assert!(writer.finish().is_err());
    }
}
