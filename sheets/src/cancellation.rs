//! Ends blocking work that nobody waits for any more.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use waybill_messages::message;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{}", message!(task_stopped).english())]
pub struct Cancelled;

/// A flag that its clones share.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.0.load(Ordering::Relaxed) { Err(Cancelled) } else { Ok(()) }
    }

    /// A writer that fails once the work is cancelled, which ends a long call into a library.
    pub fn guard<W: Write>(&self, writer: W) -> impl Write + use<W> {
        Guarded { writer, cancellation: Some(self.clone()) }
    }
}

struct Guarded<W> {
    writer: W,
    /// Gone once it has failed a write, since `zip` prints to stderr if it cannot close its archive when dropped.
    cancellation: Option<Cancellation>,
}

impl<W: Write> Write for Guarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.cancellation.take_if(|cancellation| cancellation.check().is_err()) {
            Some(_) => Err(io::Error::other(Cancelled)),
            None => self.writer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
