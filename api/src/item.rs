use std::marker::PhantomData;

use serde::Serialize;
use waybill_messages::Diagnostic;

use crate::engine::{RawItem, Sink};
use crate::{Change, Outcome, Problem, Result};

/// One unit of work with the precheck's verdict on it. Several rows of the input may form one item.
#[derive(Clone, Debug)]
pub struct Item<T> {
    pub(crate) raw: RawItem,
    pub(crate) data: Option<T>,
}

impl<T> Item<T> {
    /// An item to process. `no` is positive and ascends, with gaps if need be. `key` is its idempotency key, of 1 to
    /// 512 characters. Both must come out the same each time the input is read.
    #[inline]
    pub fn pass(no: i64, key: impl Into<String>, data: T) -> Self {
        Self { raw: RawItem::new(no, key.into(), None), data: Some(data) }
    }

    /// An item that fails the precheck. The owner sees `message`.
    pub fn fail(no: i64, key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { raw: RawItem::new(no, key.into(), Some(message.into())), data: None }
    }

    /// The name shown for the item. The default is its key.
    #[must_use]
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.raw.notes_mut().name = Some(name.into());
        self
    }

    /// Where the item is in the input, such as `rows 4-7`. The default is `row` and its number.
    #[must_use]
    pub fn location(mut self, location: impl Into<String>) -> Self {
        self.raw.notes_mut().location = Some(location.into());
        self
    }

    /// Data to show beside the receipt, cut to 2,048 characters. Mask what is sensitive: it outlives the input.
    #[must_use]
    pub fn display(mut self, display: impl Into<String>) -> Self {
        self.raw.notes_mut().display = Some(display.into());
        self
    }

    /// Adds a machine-readable reason to the receipt of a failed item.
    #[must_use]
    pub fn problem(mut self, problem: Problem) -> Self {
        self.raw.notes_mut().problems.push(problem);
        self
    }

    /// What processing will probably do, for the preview. The default is to insert.
    #[must_use]
    pub fn expect(mut self, outcome: Outcome) -> Self {
        self.raw.expected = outcome;
        self
    }
}

/// Where a precheck reports its items.
pub struct Items<T> {
    pub(crate) sink: Sink,
    pub(crate) item: PhantomData<fn(T)>,
}

impl<T: Serialize> Items<T> {
    /// Reports the next item. Pass an error on with `?`: it means that the task has stopped.
    #[inline]
    pub fn push(&mut self, item: Item<T>) -> impl Future<Output = Result<()>> + Send {
        // The item is taken at once, so that the future need not hold it.
        let (is_full, sink) = (self.sink.add(item.raw, item.data.as_ref()), &mut self.sink);
        async move { if is_full? { sink.send().await } else { Ok(()) } }
    }

    /// Goes on where an interrupted precheck left off, and gives the number and key of the last item that it stored.
    ///
    /// Call it before the first item, and then report only those that come after that one. The stored items stand, even
    /// if the input has changed since. `None` means that there are none, so the precheck starts at the beginning.
    pub fn resume(&mut self) -> Option<(i64, String)> {
        self.sink.resume()
    }

    /// Adds a line to the task's `warnings`.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.sink.warn(Diagnostic::new("processor", message.into()));
    }

    /// Offers an example of an update for the preview. The first 20 are kept.
    pub fn show_change(&mut self, change: Change) {
        self.sink.show_change(change);
    }

    /// Runs this task in one lane, because its items depend on their order.
    pub fn keep_order(&mut self) {
        self.sink.findings.ordered = true;
    }

    /// Keeps what processing must know about the input as a whole, for [`Source::plan`](crate::Source::plan).
    ///
    /// Call it before the first item. If a precheck that runs again after a crash sets another plan, the
    /// earlier verdicts are dropped.
    pub fn set_plan(&mut self, plan: &impl Serialize) -> Result<()> {
        self.sink.plan = Some(serde_json::to_string(plan)?.into());
        Ok(())
    }
}
