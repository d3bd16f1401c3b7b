//! The local servers, tested on the real ones. The process checks read `/proc`, so they need Linux.

mod parts {
    pub mod handles;
    pub mod leases;
    pub mod queue;
    pub mod rig;
}

use std::env;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use parts::{handles, leases, rig};

macro_rules! tests {
    ($($test:path),* $(,)?) => { [$((stringify!($test), $test().boxed_local())),*] };
}

#[tokio::main]
async fn main() -> ExitCode {
    waybill_dev_server::supervise_if_asked();
    rig::hold_if_asked().await;
    let tests: [(&str, LocalBoxFuture<()>); _] = tests![
        leases::a_home_keeps_its_data_addresses_and_settings_between_runs,
        leases::commands_share_the_servers_until_the_last_one_leaves,
        leases::killed_commands_leave_no_process_and_no_open_pipe,
        leases::a_killed_supervisor_takes_its_servers_along_and_the_next_command_recovers,
        leases::a_command_that_arrives_during_the_stop_gets_new_servers,
        leases::a_failed_start_names_its_cause_and_leaves_nothing_running,
        leases::an_unusable_home_or_program_is_named,
        handles::postgres_restarts_on_its_port_with_its_data_and_new_settings,
        handles::temporal_restarts_on_its_port_with_or_without_its_data,
        handles::temporal_honours_priority_and_fairness_keys,
    ];
    let filter = env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let tests = tests.into_iter().filter(|(name, _)| name.contains(&filter));
    if env::args().any(|argument| argument == "--list") {
        tests.for_each(|(name, _)| println!("{name}: test"));
        return ExitCode::SUCCESS;
    }
    let runs = tests.map(|(name, test)| async move {
        let outcome = tokio::time::timeout(Duration::from_secs(600), AssertUnwindSafe(test).catch_unwind()).await;
        let passed = matches!(outcome, Ok(Ok(())));
        println!("test {name} ... {}", if passed { "ok" } else { "FAILED" });
        passed
    });
    let passed: Vec<bool> = futures::stream::iter(runs).buffer_unordered(3).collect().await;
    let failed = passed.iter().filter(|passed| !**passed).count();
    println!("\ntest result: {} passed; {failed} failed", passed.len() - failed);
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
