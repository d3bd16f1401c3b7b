//! What a run did, and how long recovery took. Times are printed, and never asserted.

use std::collections::BTreeMap;
use std::time::Duration;

use super::deck::Fault;

#[derive(Default)]
pub struct Report {
    /// For each fault that landed, the time until the task that it struck had ended.
    pub recoveries: BTreeMap<Fault, Vec<Duration>>,
    /// From SIGTERM to the worker's exit.
    pub exits: Vec<Duration>,
}

impl Report {
    pub fn faults(&self) -> usize {
        self.recoveries.values().map(Vec::len).sum()
    }

    pub fn print(&mut self) {
        println!(
            "{:<20} {:>6} {:>8} {:>8}   (from the fault to its task's end)",
            "fault", "times", "median", "longest"
        );
        for (fault, times) in &mut self.recoveries {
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
