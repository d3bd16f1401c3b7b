//! Seeded random tables and files: `check` predicts `import`, and undo gives the table back.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::case::Case;

const ROUNDS: usize = 12;

/// Types with cells that fit them. Several cells spell the same value.
const TYPES: &[(&str, &[&str])] = &[
    ("int", &["1", "2", "2.0", "-3", "40", "500"]),
    ("numeric", &["1.5", "1.50", "2", "-0.25", "1e3"]),
    ("numeric(5, 2)", &["1.5", "1.50", "2", "-0.25", "999.99"]),
    ("float8", &["0.1", "0.30000000000000004", "1e300", "-2", "NaN"]),
    ("text", &["a", "A", "b\tc", "\\N", "宽", "x\"y,z"]),
    ("char(3)", &["a", "ab", "abc", "宽"]),
    ("bool", &["yes", "0", "是", "f"]),
    ("date", &["2024-01-31", "2024/1/31", "1999-12-31", "infinity"]),
    ("timestamptz", &["2024-01-31 08:00+08", "2024-01-31 00:00Z", "2024-07-01 12:00:00.123456"]),
    ("interval", &["1 day", "-2 hours", "1 year 3 seconds"]),
    ("jsonb", &["{\"a\": 1}", "{\"a\":1}", "[]", "null"]),
    ("int[]", &["{1,2}", "[1, 2]", "{}", "{NULL}"]),
    ("bytea", &["\\x00ff", "abc"]),
];

#[derive(Clone, Debug)]
struct Column {
    sql_type: &'static str,
    cells: &'static [&'static str],
    constraint: &'static str,
}

#[derive(Debug)]
struct Round {
    columns: Vec<Column>,
    composite: bool,
    template: &'static str,
    files: [Vec<Vec<String>>; 2],
}

fn round(constraints: &'static [&'static str], templates: &'static [&'static str]) -> impl Strategy<Value = Round> {
    let column = (select(TYPES), select(constraints));
    let column = column.prop_map(|((sql_type, cells), constraint)| Column { sql_type, cells, constraint });
    (prop::collection::vec(column, 1..5), any::<bool>(), select(templates)).prop_flat_map(
        |(columns, composite, template)| {
            let cell =
                |column: &Column| prop_oneof![12 => select(column.cells), 2 => Just(""), 1 => Just("not a value")];
            let cells: Vec<_> = columns.iter().map(cell).collect();
            let row = (0..120_i32, 0..2_i32, cells).prop_map(|(id, part, cells)| {
                [id.to_string(), part.to_string()].into_iter().chain(cells.into_iter().map(String::from)).collect()
            });
            let file = prop::collection::vec(row, 60..220);
            [file.clone(), file].prop_map(move |files| Round { columns: columns.clone(), composite, template, files })
        },
    )
}

impl Round {
    async fn create(&self, case: &Case) {
        let column = |(place, column): (usize, &Column)| {
            let plain = column.cells.iter().rev().find(|cell| cell.is_ascii() && !cell.starts_with('[')).unwrap();
            let constraint = column.constraint.replace("{c}", &format!("c{place}")).replace("{v}", plain);
            format!("c{place} {} {constraint}", column.sql_type)
        };
        let columns = self.columns.iter().enumerate().map(column).collect::<Vec<_>>().join(", ");
        let key = if self.composite { "id, part" } else { "id" };
        case.sql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, part int, {columns}, PRIMARY KEY ({key}))"))
            .await;
    }

    fn file(&self, which: usize) -> String {
        let header: String = (0..self.columns.len()).map(|place| format!(",c{place}")).collect();
        let quoted = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
        let rows = self.files[which].iter().map(|row| row.iter().map(quoted).collect::<Vec<_>>().join(",") + "\n");
        format!("id,part{header}\n{}", rows.collect::<String>())
    }
}

fn rounds(strategy: impl Strategy<Value = Round>) -> Vec<Round> {
    let mut runner = TestRunner::deterministic();
    (0..ROUNDS).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

#[tokio::test]
async fn check_predicts_what_import_does() {
    let constraints = &[
        "",
        "NOT NULL",
        "NOT NULL DEFAULT '{v}'",
        "CHECK ({c} <> '{v}')",
        "CHECK ({c} IS NOT NULL OR part = 0)",
        ", UNIQUE ({c}, part, id)",
        ", UNIQUE ({c}, part)",
        ", FOREIGN KEY (part) REFERENCES parts",
    ];
    let templates = &["", "mode = 'upsert'", "mode = 'upsert'\nblank = 'keep'", "mode = 'skip-existing'"];
    let case = Case::new("CREATE TABLE parts (id int PRIMARY KEY); INSERT INTO parts VALUES (1)").await;
    let mut totals = [0; 3];
    for round in rounds(round(constraints, templates)) {
        round.create(&case).await;
        for file in [round.file(0), round.file(1)] {
            let check = case.check(round.template, &file).await;
            let load = case.import(round.template, &file).await;
            let predicted = check.counts();
            assert_eq!(
                (predicted, &check.task["failed"]),
                (load.counts(), &load.task["failed"]),
                "{:?}",
                round.columns
            );
            assert_eq!(check.messages(), load.messages()[..check.failures.len()], "{:?}", round.columns);
            assert!(load.failures.iter().all(|failed| failed.stage == "validating"), "{:?}", load.failures);
            totals.iter_mut().zip(predicted).for_each(|(total, count)| *total += count);
        }
    }
    assert!(totals.iter().all(|total| *total > 20), "the rounds try too little: {totals:?}");
}

#[tokio::test]
async fn undo_gives_the_table_back_except_for_rows_edited_in_between() {
    let constraints = &["", "", "NOT NULL DEFAULT '{v}'", "CHECK ({c} <> '{v}')"];
    let templates = &["mode = 'upsert'", "mode = 'upsert'\nblank = 'keep'"];
    let (case, mut reported) = (Case::new("").await, 0);
    for round in rounds(round(constraints, templates)) {
        round.create(&case).await;
        // With a default that the file lacks, a new row is known only from what the database returns.
        case.sql(&format!("ALTER TABLE t ADD edited bool {}", if round.composite { "DEFAULT false" } else { "" }))
            .await;
        case.import("", &round.file(0)).await;
        let others = "SELECT * FROM t WHERE id % 7 > 0 ORDER BY id, part";
        let before = case.rows(others).await;
        let load = case.import_with(round.template, &round.file(1), &["--undoable"]).await;
        if load.receipts.iter().all(|receipt| receipt.outcome == "unchanged") {
            continue;
        }
        case.sql("UPDATE t SET edited = true WHERE id % 7 = 0").await;
        let edited = "SELECT * FROM t WHERE id % 7 = 0 ORDER BY id, part";
        let edits = case.rows(edited).await;

        let undo = case.undo(&load).await;
        assert_eq!((case.rows(others).await, case.rows(edited).await), (before, edits), "{:?}", round.columns);
        let id_of = |key: &str| key.split(',').next().unwrap().parse::<i32>().unwrap();
        let written = load.receipts.iter().filter(|receipt| receipt.outcome != "unchanged");
        let expected: BTreeSet<i32> = written.map(|receipt| id_of(&receipt.key)).filter(|id| id % 7 == 0).collect();
        let row_of = |location: &str| location.trim_start_matches("row ").parse::<usize>().unwrap();
        let left = undo.failures.iter().map(|failed| id_of(&round.files[1][row_of(&failed.location) - 2][0]));
        assert_eq!(left.collect::<BTreeSet<_>>(), expected);
        assert!(undo.failures.iter().all(|failed| failed.codes == ["changed_since"]), "{undo:?}");
        reported += undo.failures.len();
    }
    assert!(reported > 20, "the rounds try too little");
}
