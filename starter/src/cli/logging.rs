//! Logs go to stderr. `WAYBILL_LOG` filters them, and `WAYBILL_LOG_FORMAT=json` makes each line an object.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

use super::args::Command;
use crate::environment::variable;

pub(super) fn start(command: &Command) {
    let is_service = matches!(command, Command::Worker(_) | Command::Dev(_) | Command::Serve(_));
    // Temporal's SDK warns of much that the engine expects, such as an activity that outlives its workflow.
    let default = if is_service { "info,sqlx=error,temporalio=error" } else { "warn,sqlx=off,temporalio=off" };
    let filter = EnvFilter::new(variable("WAYBILL_LOG").as_deref().unwrap_or(default));
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
    // A subscriber that the host program has set stays.
    let _ = if variable("WAYBILL_LOG_FORMAT").as_deref() == Some("json") {
        logs.json().flatten_event(true).with_span_list(false).try_init()
    } else {
        logs.with_target(false).with_ansi(std::io::stderr().is_terminal()).try_init()
    };
}
