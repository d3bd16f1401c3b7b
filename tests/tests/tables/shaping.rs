//! A template's maps, stamps, derived columns and rules.

use crate::case::Case;

const LINES: &str = "CREATE TABLE t (id int PRIMARY KEY, state char(1), sales numeric, qty int,
                                     unit numeric(8, 2) NOT NULL CHECK (unit < 500), made_by text, made_on date)";
const DERIVED: &str = "columns.unit.sql = 'Sales / t.qty'";

#[tokio::test]
async fn words_become_codes_in_any_case_and_a_code_stands_for_itself() {
    let case = Case::new("CREATE TABLE t (id int PRIMARY KEY, state char(1), paid bool)").await;
    let template =
        "columns.state = { map = { Active = 'A', '在职' = 'A', Left = 'L', '-' = '' }, allowed = ['A', 'L'] }
                    columns.paid.map = { open = false, settled = true }";
    let load = case.import(template, "id,state,paid\n1,ACTIVE,open\n2,在职,Settled\n3,L,yes\n4,-,\n5,Q,\n").await;
    assert_eq!(load.codes(), ["6 not_allowed"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,A,f", "2,A,t", "3,L,t", "4,,"]);
}

#[tokio::test]
async fn a_stamp_is_never_read_from_the_file_and_makes_no_row_an_update() {
    let case = Case::new(LINES).await;
    let template =
        "mode = 'upsert'\nblank = 'keep'\ncolumns.made_by.set = '{owner} {task} {file}'\ncolumns.made_on.set = '{now}'";
    let first = case.import(template, "id,unit,made_by\n1,1,me\n2,2,me\n").await;
    assert!(first.warnings().contains("\"made_by\" was not read"), "{first:?}");
    assert_eq!(case.import(template, "id,unit\n1,1\n2,3\n").await.counts(), [0, 1, 1]);
    let stamps = case.rig.rows("SELECT made_by, made_on >= current_date - 1 FROM t ORDER BY id").await;
    assert_eq!(stamps, ["tester 1 rows.csv|t", "tester 2 rows.csv|t"]);
}

#[tokio::test]
async fn a_derived_column_is_checked_like_any_and_follows_the_row_as_it_is_at_the_write() {
    let case = Case::new(LINES).await;
    let load = case.import(DERIVED, "id,sales,qty\n1,10,4\n2,10,0\n3,,1\n4,900,1\n5,10,2\n").await;
    assert_eq!(load.codes(), ["3 refused,refused", "4 required,required", "5 check,check"]);
    assert!(load.messages()[0].1.ends_with("division by zero"), "{load:?}");

    let update = format!("mode = 'update'\n{DERIVED}");
    let held = case.import_with(&update, "id,qty\n1,5\n5,2\n", &["--confirm"]).await;
    assert_eq!(held.task["preview"]["changes"][1]["new"], "2.00");
    case.sql("UPDATE t SET sales = 20 WHERE id = 1").await;
    assert_eq!(case.then("confirm", &held).await.counts(), [0, 1, 1]);
    assert_eq!(case.rows("SELECT id, unit FROM t ORDER BY 1").await, ["1,4.00", "5,5.00"]);
}

#[tokio::test]
async fn a_rule_and_a_constraints_comment_speak_in_their_own_words() {
    let case = Case::new(&format!(
        "{LINES}; COMMENT ON CONSTRAINT t_unit_check ON t IS 'Ask the buyer first';
         CREATE UNIQUE INDEX one ON t (made_by); COMMENT ON INDEX one IS 'One each';
         INSERT INTO t (id, unit, made_by) VALUES (9, 1, 'x')"
    ))
    .await;
    let template = "rules = [{ check = 'sales <= 10000 -- net', message = 'An order over 10,000 needs approval' }]";
    let load = case.import(template, "id,sales,unit,made_by\n1,10001,1,\n2,,600,\n3,1,1,x\n4,10000,1,\n").await;
    let messages = [
        (2, "sales \"10001\": An order over 10,000 needs approval"),
        (3, "unit \"600\": Ask the buyer first"),
        (4, "made_by \"x\": One each"),
    ];
    assert_eq!(load.messages(), messages);
    assert_eq!(load.codes(), ["2 rule", "3 check", "4 key_exists"]);
}

#[tokio::test]
async fn a_mistake_in_the_shaping_is_reported_with_its_line() {
    let case = Case::new(LINES).await;
    for (template, mistake) in [
        ("columns.unit.sql = 'sales / pieces'", "columns.unit.sql: column \"pieces\" does not exist"),
        ("columns.unit.sql = '1); DROP TABLE t; --'", "one `)` too many"),
        ("columns.id.sql = 'qty'", "id is part of the key"),
        ("columns.unit = { sql = '1', default = 2 }", "takes no other rule"),
        ("rules = [{ check = 'sales', message = 'x' }]", "rule 1: cannot cast type numeric to boolean"),
        ("columns.made_by.set = '{user}'", "{user} is none of"),
        ("columns.qty.set = 'many'", "\"many\" is no valid integer"),
        ("columns.qty.map = { few = 'x' }", "map \"x\": expected a whole number"),
        ("columns.qty.create = true", "go with `lookup`"),
        ("max_missing = 5", "go with the mode sync"),
        ("mode = 'sync'\nmissing = 'gone=true'", "not written like set:active=false"),
        ("mode = 'sync'\nmissing = 'set:gone=true'", "`missing` names \"gone\""),
    ] {
        let refusal = case.refusal(template, &[]).await;
        assert!(refusal.contains("waybill.toml, line ") && refusal.contains(mistake), "{refusal}");
    }
}
