//! Files that come a second time, to a table in which no key finds their rows.

use crate::case::Case;

const LOG: &str = "CREATE TABLE t (id serial PRIMARY KEY, tenant int, note text, n int)";
const FILE: &str = "note,n\na,1\nb,2\n";

#[tokio::test]
async fn the_same_file_is_asked_about_while_its_rows_stand_in_this_scope() {
    let case = Case::new(LOG).await;
    let load = async |tenant: &str, args: &[&str]| {
        case.import_with("scope = ['tenant']", FILE, &[&["--scope", tenant], args].concat()).await
    };
    assert_eq!(load("tenant=1", &[]).await.counts(), [2, 0, 0]);
    assert_eq!(load("tenant=1", &[]).await.questions(), ["same_file"]);
    assert_eq!(load("tenant=2", &[]).await.counts(), [2, 0, 0]);
    assert_eq!(load("tenant=1", &["--accept=same_file"]).await.counts(), [2, 0, 0]);
    case.sql("DELETE FROM t WHERE tenant = 1").await;
    assert_eq!(load("tenant=1", &[]).await.counts(), [2, 0, 0]);

    case.rig.file("other.csv", "note,n\nc,3\n");
    case.undo(&case.import_file("other.csv", &["--undoable"]).await).await;
    assert_eq!(case.import_file("other.csv", &[]).await.counts(), [1, 0, 0]);
}

#[tokio::test]
async fn of_two_previews_of_one_file_only_the_first_to_be_confirmed_writes() {
    let case = Case::new(LOG).await;
    let first = case.import_with("", FILE, &["--confirm"]).await;
    let second = case.import_with("", FILE, &["--confirm"]).await;
    assert_eq!(case.then("confirm", &second).await.counts(), [2, 0, 0]);
    assert_eq!(case.then("confirm", &first).await.task["error"]["code"], "same_file");
    assert_eq!(case.rig.count("t").await, 2);
}

#[tokio::test]
async fn a_fixed_original_is_asked_about_and_a_new_file_of_its_name_is_not() {
    let case = Case::new(LOG).await;
    assert_eq!(case.import("", "note,n\na,1\nb,two\n").await.counts(), [1, 0, 0]);
    assert_eq!(case.import("", FILE).await.questions(), ["same_file"]);
    assert_eq!(case.import("", "note,n\nc,3\n").await.counts(), [1, 0, 0]);
}

#[tokio::test]
async fn the_rows_that_a_result_file_marks_as_written_are_passed_over() {
    let case = Case::new(LOG).await;
    case.import("", "note,n\na,1\nb,two\n").await;
    case.rig.cli(&["download", "1", "--all", "--output", "all.csv"]).await.exits(0);
    let all = std::fs::read_to_string(case.rig.folder().join("all.csv")).unwrap();
    case.rig.file("all.csv", all.replacen("two", "2", 1));
    assert_eq!(case.import_file("all.csv", &[]).await.task["inserted"], 1);
    assert_eq!(case.rows("SELECT note, n FROM t ORDER BY n").await, ["a,1", "b,2"]);
}
