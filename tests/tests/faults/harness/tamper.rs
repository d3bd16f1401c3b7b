//! Shows that the checker can fail: each kind of damage is done to a finished plot, seen, and rolled back.

use sqlx::AssertSqlSafe;

use super::Harness;
use super::check::Evidence;
use super::deck::Workload::{
    self, Confirm, Delete, Export, Insert, Job, Pause, Records, Replace, Retry, Shaped, Undo, Update, Upsert,
};
use super::sheet::Sheet;

/// In the statements, `PLOT` is the plot's number and `OWNER` its owner.
const DAMAGE: [(Workload, &str, &str); 16] = [
    (Records, "INSERT INTO parts VALUES (PLOT, 7, 1)", "rows altered"),
    (
        Replace,
        "SET LOCAL session_replication_role = replica; INSERT INTO stock VALUES (PLOT, 1001, 1, 0)",
        "rows altered",
    ),
    (Update, "DELETE FROM writes WHERE plot = PLOT AND n = 7", "rows lost"),
    (Delete, "SET LOCAL session_replication_role = replica; INSERT INTO stock VALUES (PLOT, 7, -7, 0)", "rows altered"),
    (Shaped, "INSERT INTO labels (plot, name) VALUES (PLOT, 'label 1')", "rows altered"),
    (Insert, "INSERT INTO entries SELECT * FROM entries WHERE plot = PLOT AND n = 7", "rows written twice"),
    (Insert, "INSERT INTO entries VALUES (PLOT, 97, 1, 0)", "rows with no receipt"),
    (Upsert, "UPDATE stock SET amount = amount WHERE plot = PLOT AND n = 7", "rows written twice"),
    (Undo, "UPDATE stock SET amount = amount WHERE plot = PLOT AND n = 7", "rows written twice"),
    (Undo, "DELETE FROM writes WHERE plot = PLOT AND n = 6 AND action = 'DELETE'", "rows lost"),
    (Retry, "UPDATE waybill.sys_task SET created_by = '' WHERE created_by = OWNER AND link = 'retry'", "rows left out"),
    (Confirm, "UPDATE waybill.sys_task SET updated = updated + 1 WHERE created_by = OWNER", "wrong counts"),
    (Pause, "SET LOCAL session_replication_role = replica; DELETE FROM entries WHERE plot = PLOT", "rows lost"),
    (Export, "UPDATE waybill.sys_task SET result = '{\"rows\": 1}' WHERE created_by = OWNER", "wrong result"),
    (
        Job,
        "UPDATE waybill.sys_task SET step = 'entries', job_execution = -id WHERE created_by = OWNER AND step = 'stock'",
        "steps that ran twice",
    ),
    (Job, "UPDATE waybill.sys_task SET created_by = '' WHERE created_by = OWNER AND step = 'report'", "wrong status"),
];

impl Harness {
    pub(super) async fn prove_the_checker(&self, sheets: &[Sheet]) {
        let sheet_of = |workload| *sheets.iter().find(|sheet| sheet.workload == workload).unwrap();
        for (workload, sql, complaint) in DAMAGE {
            let sheet = sheet_of(workload);
            let sql = sql.replace("PLOT", &sheet.plot.to_string()).replace("OWNER", &format!("'{}'", sheet.owner()));
            let export = self.evidence(sheet).await.export;
            let mut tx = self.rig.db.begin().await.unwrap();
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *tx).await.unwrap();
            let mut evidence = Evidence::gather(&mut *tx, sheet).await.unwrap();
            tx.rollback().await.unwrap();
            evidence.export = export;
            assert_seen(&evidence, sheet, complaint);
        }

        let sheet = sheet_of(Export);
        let mut evidence = self.evidence(sheet).await;
        let file = evidence.export.take().unwrap();
        let last_line = file.trim_end().rfind('\n').unwrap() + 1;
        for damaged in [file[..last_line].to_owned(), file.clone() + &file[last_line..], file.replacen('x', "y", 1)] {
            evidence.export = Some(damaged);
            assert_seen(&evidence, sheet, "wrong file");
        }
    }
}

fn assert_seen(evidence: &Evidence, sheet: Sheet, complaint: &str) {
    let complaints = evidence.complaints(sheet, true);
    assert!(complaints.iter().any(|found| found.starts_with(complaint)), "{complaint:?} of {sheet:?}: {complaints:?}");
}
