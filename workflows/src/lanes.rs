//! Keeps up to `lanes` slices of a task in flight.

use std::collections::VecDeque;
use std::ops::Range;
use std::task::Poll;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, poll_fn};
use temporalio_sdk::WorkflowResult;

use crate::driver::{Awaited, Driver, Watched};
use crate::{Activities, Next, Round, Slice, SliceEnd, policies};

/// A slice's end, or `None` if no worker took it in time.
type InFlight<'a> = LocalBoxFuture<'a, (Range<i32>, Option<SliceEnd>)>;

/// Processes the round's chunks, until they are done or something else must happen. Slices are left in flight only
/// if the task ends, or the history is full.
pub(crate) async fn process(driver: &mut Driver<'_>, round: &Round) -> WorkflowResult<Next> {
    let mut lanes: Vec<Option<InFlight<'_>>> = (0..round.lanes.max(1)).map(|_| None).collect();
    let mut waiting = VecDeque::from([round.chunks.clone()]);
    let (mut draining, mut has_had_a_turn, mut next) = (false, false, None);
    loop {
        let mut idle = lanes.iter().filter(|lane| lane.is_none()).count();
        for (lane, slot) in (0..).zip(&mut lanes).filter(|(_, slot)| slot.is_none() && !draining) {
            let Some(chunks) = take_share(&mut waiting, idle) else { break };
            idle -= 1;
            let mut options = policies::processor(&round.work, has_had_a_turn);
            options.summary = Some(format!("lane {lane}, chunks {} to {}", chunks.start, chunks.end - 1));
            let slice = Slice { run: driver.run, lane, lanes: round.lanes, chunks: chunks.clone() };
            let running = driver.ctx.execute_activity(Activities::process, slice, options);
            *slot = Some(running.map(|end| (chunks, end.ok())).boxed_local());
        }
        if lanes.iter().all(Option::is_none) {
            return match next {
                Some(next) => Ok(next),
                None => driver.check().await,
            };
        }
        let (chunks, end) = match driver.watch(Awaited::Activities, first_to_end(&mut lanes)).await? {
            Watched::Done(ended) => ended,
            Watched::Left(next) => return Ok(next),
        };
        has_had_a_turn = true;
        draining |= driver.history_is_long() || end.as_ref().is_none_or(|end| end.next.is_some());
        let Some(end) = end else { continue };
        driver.set_progress(end.progress);
        waiting.extend(Some(end.resume_at..chunks.end).filter(|rest| !rest.is_empty()));
        match end.next {
            // The fence stops the other lanes.
            Some(over @ (Next::End | Next::Exit)) => return Ok(over),
            other => next = other.or(next),
        }
    }
}

/// The next range, cut down so that each of the `idle` lanes gets a part.
fn take_share(waiting: &mut VecDeque<Range<i32>>, idle: usize) -> Option<Range<i32>> {
    let chunks = waiting.pop_front()?;
    let parts = idle.saturating_sub(waiting.len()).max(1);
    let cut = chunks.start + chunks.len().div_ceil(parts) as i32;
    if cut < chunks.end {
        waiting.push_front(cut..chunks.end);
    }
    Some(chunks.start..cut)
}

/// Polls in lane order, which a replay repeats exactly.
fn first_to_end<T>(lanes: &mut [Option<LocalBoxFuture<'_, T>>]) -> impl Future<Output = T> {
    poll_fn(move |cx| {
        for lane in lanes.iter_mut() {
            if let Some(Poll::Ready(end)) = lane.as_mut().map(|running| running.poll_unpin(cx)) {
                *lane = None;
                return Poll::Ready(end);
            }
        }
        Poll::Pending
    })
}
