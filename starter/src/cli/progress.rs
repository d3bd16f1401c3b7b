//! Shows a running task's progress on standard error.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use waybill_api::{Phase, Task};

use super::show;

/// A worker takes a moment to announce itself, and a short wait is not news.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Progress {
    bar: Option<(ProgressBar, Phase)>,
    /// Why the task waits, since when, and whether that has been said.
    waiting: Option<(String, Instant, bool)>,
    has_own_worker: bool,
}

impl Progress {
    pub fn new(has_own_worker: bool) -> Self {
        Self { bar: None, waiting: None, has_own_worker }
    }

    pub fn show(&mut self, task: &Task) {
        self.say_why_it_waits(task);
        let is_items = task.phase == Phase::Processing && task.progress_total.is_none() && task.total > Some(1);
        let (done, total) = if is_items { (task.processed, task.total) } else { (task.progress, task.progress_total) };
        if self.bar.as_ref().is_none_or(|(_, phase)| *phase != task.phase) {
            self.clear();
            self.bar = Some((ProgressBar::no_length().with_position(done.unsigned_abs()), task.phase));
        }
        let Some((bar, _)) = &self.bar else { return };
        let template = match (total, task.phase) {
            (Some(_), _) => "{msg} {wide_bar} {human_pos}/{human_len}  {rate}/s  {eta} left",
            (None, Phase::Validating | Phase::Processing) if !task.is_job => "{spinner} {msg}  {human_pos}  {rate}/s",
            _ => "{spinner} {msg}",
        };
        let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            _ = out.write_str(&show::count(state.per_sec() as i64))
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style.with_key("rate", rate));
        }
        total.inspect(|total| bar.set_length(total.unsigned_abs()));
        let failed = if task.failed > 0 { format!(", {} failed", show::count(task.failed)) } else { String::new() };
        bar.set_message(format!("{}: {}{failed}", show::title(task), show::activity(task)));
        bar.set_position(done.unsigned_abs());
        bar.tick();
    }

    pub fn clear(&mut self) {
        if let Some((bar, _)) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    pub fn say_why_it_waits(&mut self, task: &Task) {
        let paused = task.hold.map(|_| format!("paused; `waybill resume {}` lets it go on", task.id));
        let Some(reason) = paused.or_else(|| task.waiting.clone()) else { return self.waiting = None };
        match &mut self.waiting {
            Some((known, since, said)) if *known == reason => {
                if !*said && since.elapsed() > PATIENCE {
                    *said = true;
                    self.clear();
                    let needs_worker = reason.starts_with("waiting for a worker") && !self.has_own_worker;
                    let fix = if needs_worker { "; start one with `waybill worker`" } else { "" };
                    show::note(format_args!("{} is {reason}{fix}", show::title(task)));
                }
            }
            _ => self.waiting = Some((reason, Instant::now(), false)),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
