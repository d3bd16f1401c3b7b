//! What a run did, and how long recovery took. Times are printed, and never asserted.

use std::collections::BTreeMap;
use std::time::Duration;

use super::deck::Card;

#[derive(Default)]
pub struct Report {
    /// Each fault that landed, with the time until the task that it struck had ended.
    pub landed: Vec<(Card, Duration)>,
    /// From SIGTERM to the worker's exit.
    pub exits: Vec<Duration>,
}

impl Report {
    pub fn print(&mut self) {
        let (mut faults, mut workloads) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, BTreeMap<_, u32>>::new());
        for (card, recovery) in &self.landed {
            faults.entry(card.fault).or_default().push(*recovery);
            *workloads.entry(card.workload).or_default().entry(card.moment).or_default() += 1;
        }
        for (workload, moments) in workloads {
            println!("{workload:?}: {} faults, {moments:?}", moments.values().sum::<u32>());
        }
        let misses: u32 = self.landed.iter().map(|(card, _)| card.misses).sum();
        println!("a fault missed and was staged again {misses} times");
        println!(
            "{:<20} {:>6} {:>8} {:>8}   (from the fault to its task's end)",
            "fault", "times", "median", "longest"
        );
        for (fault, times) in &mut faults {
            print_row(&format!("{fault:?}"), times);
        }
        print_row("Sigterm, to the exit", &mut self.exits);
    }
}

fn print_row(name: &str, times: &mut [Duration]) {
    times.sort();
    if let Some(longest) = times.last() {
        let (median, longest) = (times[times.len() / 2].as_secs_f64(), longest.as_secs_f64());
        println!("{name:<20} {:>6} {median:>6.1} s {longest:>6.1} s", times.len());
    }
}
