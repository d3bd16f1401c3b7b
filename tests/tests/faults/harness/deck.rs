//! The faults of a run, and where each strikes, as the seed decides.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use self::Moment::{At, OnHold};
use crate::stage::Point;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Sigkill,
    Sigterm,
    /// SIGCONT follows once the task has ended, or has been set going again.
    Sigstop,
    CrashPostgres,
    /// The connection is cut, and PostgreSQL never gets the statement.
    CutBefore,
    /// The connection is cut, and the worker never gets the answer.
    CutAfter,
    RestartTemporal,
    WipeTemporal,
    TerminateWorkflow,
    ResetWorkflow,
    StoreUnreachable,
    StoreFull,
    Cancel,
    Pause,
    /// A cancel, after which the connection stands still until the task has been set going again.
    Restart,
}

/// Of every hundred faults. An outage is rare since it also halts, and strikes, all the other tasks under way.
const SHARES: [(Fault, u32); 15] = [
    (Fault::Sigkill, 11),
    (Fault::Sigterm, 7),
    (Fault::Sigstop, 6),
    (Fault::CrashPostgres, 2),
    (Fault::CutBefore, 16),
    (Fault::CutAfter, 20),
    (Fault::RestartTemporal, 1),
    (Fault::WipeTemporal, 1),
    (Fault::TerminateWorkflow, 5),
    (Fault::ResetWorkflow, 5),
    (Fault::StoreUnreachable, 1),
    (Fault::StoreFull, 1),
    (Fault::Cancel, 10),
    (Fault::Pause, 8),
    (Fault::Restart, 6),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Workload {
    Insert,
    Upsert,
    /// An upsert in one transaction.
    Atomic,
    /// An upsert within a scope, after which the stored rows that the file lacks are deleted.
    Sync,
    Update,
    Delete,
    /// An upsert whose template creates the rows that it looks up, derives and sets columns, and has a rule.
    Shaped,
    /// An upsert of records, whose rows lie far apart and replace the stored parts.
    Records,
    /// A replace of all the scope's rows.
    Replace,
    /// An upsert whose hook, a command, changes each amount and sets a further column.
    Hooked,
    /// An insert by a writer over HTTP, which loses some of its answers.
    Saved,
    /// The undo of an upsert.
    Undo,
    /// The retry of an insert whose rows lacked their foreign key.
    Retry,
    /// An upsert that holds for confirmation.
    Confirm,
    /// An insert that is paused in its first batch.
    Pause,
    Export,
    /// An insert, an upsert and an export. The second file comes late, so the job fails once and is restarted.
    Job,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    At(Point),
    /// The task is held, so no worker has it.
    OnHold,
}

#[derive(Clone, Copy, Debug)]
pub struct Card {
    pub workload: Workload,
    pub fault: Fault,
    pub moment: Moment,
    /// How often the workload passes the point first, so that later batches and steps are struck too.
    pub passes: u32,
    /// How often it has been staged and has missed.
    pub misses: u32,
}

impl Workload {
    pub const ALL: [Self; 17] = [
        Self::Hooked,
        Self::Saved,
        Self::Records,
        Self::Replace,
        Self::Update,
        Self::Delete,
        Self::Shaped,
        Self::Insert,
        Self::Upsert,
        Self::Atomic,
        Self::Sync,
        Self::Undo,
        Self::Retry,
        Self::Confirm,
        Self::Pause,
        Self::Export,
        Self::Job,
    ];

    /// The moments that every run strikes, and the others.
    fn moments(self) -> [Vec<Moment>; 2] {
        use Point::*;
        let (always, others): (&[Point], &[Point]) = match self {
            Self::Insert => (&[Start, Precheck, Decision, BatchBegin, Copy, Gate, BatchCommit, Ending], &[]),
            Self::Upsert => (&[Update, BatchCommit], &[Start, Precheck, Decision, BatchBegin, Gate, Ending]),
            Self::Atomic => (&[Gate, BatchCommit], &[Start, Precheck, Decision, BatchBegin, Update, Ending]),
            Self::Sync => (&[Precheck, Delete], &[Start, Decision, BatchBegin, Update, Gate, BatchCommit, Ending]),
            Self::Update => (&[Update], &[Start, Precheck, Decision, BatchBegin, Gate, BatchCommit, Ending]),
            Self::Delete => (&[Delete], &[Start, Precheck, Decision, BatchBegin, Gate, BatchCommit, Ending]),
            Self::Shaped | Self::Records => {
                (&[Gate, BatchCommit], &[Start, Precheck, Decision, BatchBegin, Update, Ending])
            }
            Self::Hooked => (&[Precheck, BatchCommit], &[Start, Decision, BatchBegin, Update, Gate, Ending]),
            Self::Replace | Self::Saved => (&[Gate, BatchCommit], &[Start, Precheck, Decision, BatchBegin, Ending]),
            Self::Undo => (&[Update, Delete, BatchCommit], &[Start, Precheck, Decision, BatchBegin, Gate, Ending]),
            Self::Retry => (&[Precheck, BatchCommit], &[Start, Decision, BatchBegin, Copy, Gate, Ending]),
            Self::Confirm => (&[Hold], &[Precheck, Decision, Update, BatchCommit]),
            Self::Pause => (&[BatchCommit], &[BatchBegin, Copy, Gate]),
            Self::Export => (&[Stream, Ending], &[Start, Decision]),
            Self::Job => (&[NextStep, Ending], &[Start, Decision, Copy, Update, BatchCommit, Stream]),
        };
        let always = always.iter().copied().map(At).chain(self.holds().then_some(OnHold));
        [always.collect(), others.iter().copied().map(At).collect()]
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic | Self::Replace)
    }

    fn holds(self) -> bool {
        matches!(self, Self::Confirm | Self::Pause)
    }
}

impl Fault {
    fn can_strike(self, workload: Workload, moment: Moment) -> bool {
        use Point::*;
        let is_in_batch = matches!(moment, At(BatchBegin | Copy | Update | Delete | Gate | BatchCommit));
        match self {
            Self::CrashPostgres | Self::RestartTemporal | Self::WipeTemporal => true,
            Self::Sigkill | Self::Sigterm | Self::Sigstop | Self::CutBefore => moment != OnHold,
            Self::CutAfter => !matches!(moment, OnHold | At(Stream)),
            Self::TerminateWorkflow | Self::ResetWorkflow | Self::Cancel => moment != At(Ending),
            Self::StoreUnreachable => matches!(moment, At(Start | Decision | Stream)),
            Self::StoreFull => matches!(moment, At(Start | Stream)),
            // Jobs and exports take no pause, and a held task takes no second one.
            Self::Pause if workload == Workload::Pause => false,
            Self::Pause => is_in_batch || (moment == At(Precheck) && workload != Workload::Job),
            // Elsewhere the connection has the lock on the task's row, which the cancel needs.
            Self::Restart => is_in_batch || moment == At(Stream),
        }
    }
}

/// At least `count` cards, among which are every fault, and every workload at the moments that matter most to it.
pub fn deal(rng: &mut StdRng, count: usize) -> Vec<Card> {
    let mut cards = Vec::new();
    for workload in Workload::ALL {
        for &moment in &workload.moments()[0] {
            let fitting: Vec<_> = SHARES.into_iter().filter(|(fault, _)| fault.can_strike(workload, moment)).collect();
            let fault = fitting.choose_weighted(rng, |(_, share)| *share).unwrap().0;
            cards.push(card(rng, workload, fault, moment));
        }
    }
    let dealt: BTreeSet<Fault> = cards.iter().map(|card| card.fault).collect();
    for (fault, _) in SHARES.into_iter().filter(|(fault, _)| !dealt.contains(fault)) {
        cards.push(anywhere(rng, fault));
    }
    while cards.len() < count {
        let fault = SHARES.choose_weighted(rng, |(_, share)| *share).unwrap().0;
        cards.push(anywhere(rng, fault));
    }
    cards.shuffle(rng);
    cards
}

fn anywhere(rng: &mut StdRng, fault: Fault) -> Card {
    loop {
        let workload = *Workload::ALL.choose(rng).unwrap();
        let [always, others] = workload.moments();
        // Those that matter most come twice as often.
        let moment = *[always.clone(), always, others].concat().choose(rng).unwrap();
        if fault.can_strike(workload, moment) {
            return card(rng, workload, fault, moment);
        }
    }
}

fn card(rng: &mut StdRng, workload: Workload, fault: Fault, moment: Moment) -> Card {
    let passes = match moment {
        // These may come only once.
        At(Point::BatchBegin | Point::BatchCommit) if workload.is_atomic() => 0,
        At(Point::Delete) if workload == Workload::Sync => 0,
        // The first step follows no other.
        At(Point::NextStep) => rng.random_range(1..=2),
        At(Point::Ending) if workload == Workload::Job => rng.random_range(0..=4),
        At(Point::Decision) if workload == Workload::Job => rng.random_range(0..=2),
        At(Point::BatchBegin | Point::Copy | Point::Update | Point::Delete | Point::Gate | Point::BatchCommit) => {
            rng.random_range(0..=1)
        }
        _ => 0,
    };
    Card { workload, fault, moment, passes, misses: 0 }
}
