//! The faults, in an order that the seed decides.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::stage::Point;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Sigkill,
    Sigterm,
    /// SIGCONT follows once the task has ended.
    Sigstop,
    CrashPostgres,
    CutBeforeCommit,
    CutAfterCommit,
    RestartTemporal,
    WipeTemporal,
    TerminateWorkflow,
    ResetWorkflow,
    StoreUnreachable,
    StoreFull,
    Cancel,
    Pause,
    Restart,
}

const BATCH: &[Point] = &[Point::BatchBegin, Point::Copy, Point::Gate, Point::BatchCommit];
const COMMITS: &[Point] = &[Point::Precheck, Point::Decision, Point::BatchCommit, Point::BatchCommit, Point::Ending];
const BEFORE_THE_END: &[Point] =
    &[Point::Start, Point::Precheck, Point::Decision, Point::BatchBegin, Point::Copy, Point::Gate, Point::BatchCommit];
const PHASES: [&[Point]; 5] = [&[Point::Start], &[Point::Precheck], &[Point::Decision], BATCH, &[Point::Ending]];

/// Each fault with the points at which it may strike.
fn cards() -> Vec<(Fault, &'static [Point])> {
    let mut cards: Vec<(Fault, &[Point])> = vec![
        (Fault::Sigstop, &[Point::Copy]),
        (Fault::Sigstop, &[Point::BatchBegin, Point::Gate, Point::BatchCommit]),
        (Fault::Sigstop, &[Point::Precheck, Point::Decision, Point::Ending]),
        (Fault::CrashPostgres, COMMITS),
        (Fault::CutBeforeCommit, COMMITS),
        (Fault::CutAfterCommit, COMMITS),
        (Fault::CutAfterCommit, &[Point::BatchCommit]),
        (Fault::RestartTemporal, BEFORE_THE_END),
        (Fault::WipeTemporal, BEFORE_THE_END),
        (Fault::TerminateWorkflow, BEFORE_THE_END),
        (Fault::ResetWorkflow, BEFORE_THE_END),
        (Fault::StoreUnreachable, BEFORE_THE_END),
        (Fault::StoreFull, BEFORE_THE_END),
        (Fault::Cancel, BEFORE_THE_END),
        (Fault::Pause, BEFORE_THE_END),
        (Fault::Restart, BEFORE_THE_END),
    ];
    cards.extend(PHASES.into_iter().flat_map(|points| [(Fault::Sigkill, points), (Fault::Sigterm, points)]));
    cards
}

/// Every fault once, shuffled.
pub fn shuffled(rng: &mut StdRng) -> Vec<(Fault, Point)> {
    let mut cards = cards();
    cards.shuffle(rng);
    cards.into_iter().map(|(fault, points)| (fault, *points.choose(rng).unwrap())).collect()
}
