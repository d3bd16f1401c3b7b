//! Hooks and writers that are slow, busy, dead or wrong.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use tokio::sync::Barrier;
use waybill::http::axum::http::StatusCode;
use waybill::http::axum::response::IntoResponse;
use waybill_tests::{Application, answer, until};

use crate::case::{Case, numbers};

const TABLE: &str = "CREATE TABLE t (n int)";

/// The same endpoint as a table's hook, and as a writer.
fn templates(endpoint: &str) -> [String; 2] {
    [format!("hook = {endpoint}"), format!("writer = {endpoint}\ncolumns.n.type = 'integer'")]
}

fn shell(script: &str, more: &str) -> String {
    format!("{{ command = ['sh', '-c', {}]{more} }}", json!(script))
}

async fn waiting(case: &Case, words: &str) {
    until(words, async || case.rig.count(&format!("waybill.sys_task WHERE waiting LIKE '%{words}%'")).await == 1).await;
}

#[tokio::test]
async fn a_wrong_answer_fails_the_task_with_its_reason_and_lets_no_row_pass() {
    let application = Application::start(|request: Value, _| async move {
        match request["rows"][0]["values"]["n"].as_i64().unwrap() {
            1 => StatusCode::FORBIDDEN.into_response(),
            2 => (StatusCode::TEMPORARY_REDIRECT, [("location", "/rows")]).into_response(),
            3 => "<html>".into_response(),
            4 => r#"{"rows": [{"item_no": 2}]}"#.into_response(),
            5 => answer(&request, |_| json!({ "errors": ["bad"] })),
            _ => " ".repeat(17 << 20).into_response(),
        }
    })
    .await;
    let causes = ["answered 403", "answered 307", "cannot be read", "nothing of row 3", "`errors`", "over 16 MiB"];
    for (template, code) in templates(&application.endpoint("")).iter().zip(["hook", "writer"]) {
        let case = Case::configured(TABLE, template).await;
        for (n, cause) in (1..).zip(causes) {
            let load = case.import(template, &format!("n\n{n}\n9\n")).await;
            assert!(load.error().starts_with(&format!("the {code} ")) && load.error().contains(cause), "{load:?}");
            assert_eq!((&load.task["error"]["code"], &load.task["processed"]), (&json!(code), &json!(0)));
        }
        assert_eq!(case.rig.count("t").await, 0);
    }
}

#[tokio::test]
async fn a_command_may_last_or_end_after_each_answer_but_not_before_it() {
    for (script, error) in [
        (r#"while read -r line; do printf '%s\n' "$line"; done"#, None),
        (r#"read -r line; printf %s "$line""#, None),
        (r#"head -n 1"#, None),
        ("read -r line; exit 3", Some("ended with no answer (exit status: 3)")),
        ("kill -9 $$", Some("ended with no answer (signal: 9")),
        ("echo starting; exec cat >&2", Some("cannot be read")),
        ("exec tr '\\0' ' ' < /dev/zero", Some("over 16 MiB")),
    ] {
        let template = format!("hook = {}", shell(script, ", batch = 2, concurrency = 1"));
        let case = Case::configured(TABLE, &template).await;
        let load = case.import(&template, &numbers(5)).await;
        assert!(error.is_none_or(|error| load.error().contains(error)), "{script}: {load:?}");
        assert_eq!(case.rig.count("t").await, if error.is_some() { 0 } else { 5 }, "{script}");
    }
    let template = "hook = { command = ['./missing'] }";
    let load = Case::configured(TABLE, template).await.import(template, "n\n1\n").await;
    assert!(load.error().starts_with("the hook cannot be started: ./missing: No such file"), "{load:?}");
}

#[tokio::test]
async fn several_calls_run_at_once() {
    let barrier = Arc::new(Barrier::new(3));
    let application = Application::start(move |request: Value, before| {
        let barrier = barrier.clone();
        async move {
            if before < 3 {
                barrier.wait().await;
            }
            answer(&request, |_| json!({}))
        }
    })
    .await;
    for template in templates(&application.endpoint("batch = 100, concurrency = 3")) {
        let load = Case::configured(TABLE, &template).await.import(&template, &numbers(3000)).await;
        assert_eq!((load.counts(), application.take_rows().len()), ([3000, 0, 0], 3000));
    }
}

#[tokio::test]
async fn an_outage_is_shown_and_waited_out_and_loses_no_answer() {
    for (status, retry_after) in [(StatusCode::SERVICE_UNAVAILABLE, ""), (StatusCode::TOO_MANY_REQUESTS, "1")] {
        let is_down = Arc::new(AtomicBool::new(true));
        let application = Application::start({
            let is_down = is_down.clone();
            move |request: Value, before| {
                std::future::ready(match before > 0 && is_down.load(Ordering::Relaxed) {
                    true => (status, [("retry-after", retry_after)]).into_response(),
                    false => answer(&request, |_| json!({})),
                })
            }
        })
        .await;
        for template in templates(&application.endpoint("batch = 2, concurrency = 1")) {
            is_down.store(true, Ordering::Relaxed);
            let case = Case::configured(TABLE, &template).await;
            let recovery = async {
                waiting(&case, &format!("answered {status}")).await;
                is_down.store(false, Ordering::Relaxed);
            };
            let (load, ()) = tokio::join!(case.import(&template, "n\n1\n2\n3\n4\n"), recovery);
            assert_eq!(load.counts(), [4, 0, 0]);
            assert_eq!(application.take_rows().iter().filter(|row| row["item_no"] == 2).count(), 1);
        }
    }
}

#[tokio::test]
async fn a_call_that_is_too_slow_comes_again_with_fewer_rows() {
    let application = Application::start(|request: Value, _| async move {
        if request["rows"].as_array().unwrap().len() > 2 { pending().await } else { answer(&request, |_| json!({})) }
    })
    .await;
    for template in templates(&application.endpoint("timeout = '500ms'")) {
        let case = Case::configured(TABLE, &template).await;
        assert_eq!(case.import(&template, &numbers(4)).await.counts(), [4, 0, 0]);
    }
}

#[tokio::test]
async fn a_cancel_does_not_wait_for_a_call_and_ends_all_that_a_command_has_started() {
    for template in templates(&shell("sleep 600 & echo $! > sleeper; wait", ", timeout = '1h'")) {
        let case = Case::configured(TABLE, &template).await;
        let sleeper = || std::fs::read_to_string(case.rig.folder().join("sleeper")).unwrap_or_default();
        let cancel = async {
            until("the command", async || sleeper().ends_with('\n')).await;
            case.rig.cli(&["cancel", "1"]).await;
        };
        let (load, ()) = tokio::join!(case.import(&template, "n\n1\n"), cancel);
        assert_eq!((&load.task["status"], load.counts()), (&json!("cancelled"), [0; 3]));
        let program = format!("/proc/{}/exe", sleeper().trim());
        until("the command's child to end", async || std::fs::read_link(&program).is_err()).await;
    }
}

#[tokio::test]
async fn a_worker_that_lacks_the_hook_leaves_the_task_to_one_that_has_it() {
    let (case, application) = (Case::new(TABLE).await, Application::saying(|_| json!({ "values": { "n": 7 } })).await);
    let template = format!("hook = {}", application.endpoint(""));
    let upgrade = async {
        waiting(&case, "gives the kind rows a hook").await;
        case.rig.start(waybill_tests::scripted()).await
    };
    tokio::join!(case.import(&template, "n\n1\n"), upgrade);
    assert_eq!(case.rig.row("SELECT n FROM t").await, "7");
    assert_eq!(
        case.rig.count("waybill.sys_task t WHERE t::text LIKE '%127.0.0.1%' OR t::text LIKE '%secret%'").await,
        0
    );
}

#[tokio::test]
async fn a_check_says_that_the_hook_is_down_and_does_not_wait_for_it() {
    let application = Application::start(|_, _| async { StatusCode::BAD_GATEWAY.into_response() }).await;
    let template = format!("hook = {}", application.endpoint(""));
    assert_eq!(Case::new(TABLE).await.check(&template, "n\n1\n").await.error(), "the hook answered 502 Bad Gateway");
}
