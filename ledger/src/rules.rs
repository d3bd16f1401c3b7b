//! Which actions a task allows. Its `actions`, each refusal and each refusal's advice come from [`State::rule`].

use chrono::{DateTime, Utc};
use serde::Deserialize;
use waybill_api::{Action, Hold, InputMode, Status, Task, TaskId};
use waybill_messages::Message;

use crate::{Error, Result};

const ACTIONS: [Action; 7] =
    [Action::Confirm, Action::Resume, Action::Pause, Action::Cancel, Action::Restart, Action::Retry, Action::Undo];

/// What the rules need of a task's row besides the [`Task`].
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct State {
    pub is_handler: bool,
    pub restartable: bool,
    pub confirmed_at: Option<DateTime<Utc>>,
    /// An undo of a task before it in its chain, or of its job.
    pub earlier_undo: Option<TaskId>,
    /// Known once a job or an undoable task has ended.
    pub parts: Option<Parts>,
    /// The task is a step, and it is its job that asks.
    #[serde(skip)]
    pub job_asks: bool,
}

/// How a task stands together with its steps, retries and corrections, all of which its undo takes back.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Parts {
    unfinished: Option<TaskId>,
    /// An import among them that has written, and kept no undo.
    without_undo: Option<TaskId>,
    pub latest_undo: Option<TaskId>,
    /// Whether any has written, and has had no undo yet.
    await_undo: bool,
    have_expired: bool,
}

/// Faults of the file itself, which a restart would only meet again.
const FAULTS_OF_THE_FILE: [&str; 5] = ["format", "password", "min_rows", "one_page", "identity"];

/// A task's row, read for its owner.
#[derive(Deserialize)]
pub(crate) struct TaskRow {
    #[serde(flatten)]
    task: Task,
    #[serde(flatten)]
    state: State,
}

/// What an action that is allowed comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    New,
    /// The task is already as the action wants it, or has handed its work to a task that stands for it.
    Repeat,
}

enum Ruling {
    /// Only those that are of use are listed: a restart with nothing pending is not.
    Allowed {
        is_listed: bool,
    },
    Repeat,
    WrongState,
    Refused(Message),
}

impl TaskRow {
    pub fn into_task(mut self) -> Task {
        self.task.actions = self.state.actions(&self.task);
        self.task
    }
}

impl State {
    pub fn actions(self, task: &Task) -> Vec<Action> {
        let is_listed = |action: &Action| matches!(self.rule(task, *action), Ruling::Allowed { is_listed: true });
        ACTIONS.into_iter().filter(is_listed).collect()
    }

    pub fn permit(self, task: &Task, action: Action) -> Result<Effect> {
        match self.rule(task, action) {
            Ruling::Allowed { .. } => Ok(Effect::New),
            Ruling::Repeat => Ok(Effect::Repeat),
            Ruling::WrongState => Err(wrong_state(task, action)),
            Ruling::Refused(reason) => Err(Error::WrongState(reason)),
        }
    }

    /// Whether a retry with edits can follow the task. One that awaits confirmation is cancelled for it.
    pub fn permit_edits(self, task: &Task) -> Result<()> {
        let id = task.id;
        let refusal = match (task.hold, task.job_id) {
            _ if task.input_mode != InputMode::File || task.is_job => {
                message!(no_file_to_edit, id)
            }
            _ if let Some(retry) = task.superseded_by => message!(taken_over, retry, id),
            (Some(Hold::Confirmation), Some(job)) => {
                message!(confirm_step_first, id, job)
            }
            (Some(Hold::Confirmation), None) => return Ok(()),
            _ => return self.permit(task, Action::Retry).map(drop),
        };
        Err(Error::WrongState(refusal))
    }

    /// Whether a corrected file can follow the task. One that awaits confirmation is cancelled for it.
    pub fn permit_correction(self, task: &Task) -> Result<()> {
        let (id, undo) = (task.id, task.undo_id.or(self.earlier_undo));
        let refusal = match task.hold {
            _ if task.input_mode != InputMode::File => message!(no_file_to_correct, id),
            _ if let Some(undo) = undo => message!(undone_submit_file, id, undo),
            _ if task.input_deleted_at.is_some() => message!(file_expired_submit, id),
            Some(Hold::Confirmation) if task.job_id.is_none() => return Ok(()),
            _ if task.status.is_final() => return Ok(()),
            _ => message!(wait_or_cancel, id, status = task.status),
        };
        Err(Error::WrongState(refusal))
    }

    fn rule_undo(self, task: &Task) -> Ruling {
        let id = task.id;
        let refusal = match self.parts {
            _ if !task.options.undoable && !task.is_job => message!(kept_no_undo, id),
            None => return Ruling::WrongState,
            _ if task.undo_id.is_some() => return Ruling::Repeat,
            Some(Parts { unfinished: Some(later), .. }) => {
                message!(successor_under_way, later, id)
            }
            Some(Parts { without_undo: Some(part), .. }) => {
                message!(part_kept_no_undo, noun = noun(task), id, part)
            }
            Some(Parts { await_undo: false, latest_undo: Some(_), .. }) => return Ruling::Repeat,
            Some(Parts { await_undo: false, .. }) => return Ruling::WrongState,
            Some(Parts { have_expired: true, .. }) => message!(undo_expired, id),
            Some(_) => return Ruling::Allowed { is_listed: true },
        };
        Ruling::Refused(refusal)
    }

    /// The first line that fits decides.
    fn rule(self, task: &Task, action: Action) -> Ruling {
        use Action::{Cancel, Confirm, Pause, Restart, Resume, Retry, Undo};
        use Ruling::{Allowed, Refused, Repeat, WrongState};
        use Status::{Cancelled, Failed, PartialFailed, Queued, Running, Succeeded};
        const LISTED: Ruling = Allowed { is_listed: true };

        let Task { id, status, hold, .. } = *task;
        let (is_open, has_expired) = (matches!(status, Queued | Running), task.input_deleted_at.is_some());
        let has_items = !self.is_handler && !task.is_job;
        let is_cut_short = status == Failed && Some(task.processed) != task.total;
        let is_undo_job = task.is_job && task.input_mode == InputMode::Receipts;
        let is_futile = task.error.as_ref().is_some_and(|error| FAULTS_OF_THE_FILE.contains(&&*error.code));
        let has_unwritten = task.failed > 0 || task.decided_at.is_none() || Some(task.processed) != task.total;
        match action {
            Cancel if is_open => LISTED,
            Cancel => Repeat,

            Confirm if status == Running && hold == Some(Hold::Confirmation) => LISTED,
            Confirm if self.confirmed_at.is_some() => Repeat,
            Pause if is_open && hold.is_none() && has_items => LISTED,
            Pause if status == Running && hold == Some(Hold::Paused) => Repeat,
            Resume if status == Running && hold == Some(Hold::Paused) => LISTED,
            Resume if (is_open && hold.is_none()) || matches!(status, Succeeded | PartialFailed) => Repeat,

            Restart if is_open && task.execution > 1 => Repeat,
            Restart if !matches!(status, Failed | Cancelled) => WrongState,
            Retry if is_undo_job && status.is_final() && task.failed > 0 && task.superseded_by.is_none() => LISTED,
            Retry if is_undo_job && task.superseded_by.is_some() => Repeat,
            Retry if !(status.is_final() && has_items && has_unwritten) => WrongState,
            // Going on with a task that was taken back would leave the table with a part of its input.
            Restart | Retry if let Some(undo) = task.undo_id => Refused(message!(undone_submit, id, undo)),
            Restart | Retry if let Some(undo) = self.earlier_undo => Refused(message!(predecessor_undone, id, undo)),
            Restart | Retry if task.superseded_by.is_some() => Repeat,
            Restart if let Some(job) = task.job_id.filter(|_| !self.job_asks) => {
                Refused(message!(restart_the_job, id, job))
            }
            Restart if !self.restartable => Refused(match task.is_job {
                true => message!(job_forbids_restart, id, kind = task.kind),
                false => message!(kind_forbids_restart, id, kind = task.kind),
            }),
            Restart if has_expired => Refused(message!(restart_input_expired, id)),

            Undo => self.rule_undo(task),
            Retry if has_expired => Refused(message!(retry_expired, id)),

            Restart if is_futile => Allowed { is_listed: false },
            Restart => Allowed { is_listed: status == Cancelled || is_cut_short || task.error_message.is_some() },
            Retry => Allowed { is_listed: task.failed > 0 && task.decided_at.is_some() },
            _ => WrongState,
        }
    }
}

/// The refusal of an action, which says how the task stands and what can be done with it.
pub(crate) fn wrong_state(task: &Task, action: Action) -> Error {
    let state = match task.hold {
        Some(Hold::Confirmation) => message!(awaiting_confirmation),
        Some(hold) => hold.as_str().into(),
        None => task.status.as_str().into(),
    };
    let done = message!(action_done, action);
    let advice = match task.actions.iter().map(|action| action.as_str()).collect::<Vec<_>>().join(" or ") {
        _ if task.status == Status::CancelRequested => message!(can_wait),
        _ if let Some(step) = task.steps.iter().find(|step| step.failed > 0).filter(|_| action == Action::Retry) => {
            message!(retry_the_step, step = step.step, task_id = step.task_id)
        }
        actions if actions.is_empty() => message!(nothing_left),
        actions => message!(can_do, actions),
    };
    Error::WrongState(message!(action_unfit, noun = noun(task), task_id = task.id, state, done, advice))
}

fn noun(task: &Task) -> Message {
    if task.is_job { message!(a_job) } else { message!(a_task) }
}
