//! What the precheck foresees of a table's constraints, and what is left to the write.

use crate::case::Case;

#[tokio::test]
async fn a_row_lists_all_its_problems_in_the_tasks_language() {
    let case = Case::new(
        "CREATE TABLE site (id int PRIMARY KEY);
         CREATE TABLE t (name text NOT NULL, code varchar(2), qty int CONSTRAINT positive CHECK (qty > 0), site int REFERENCES site)",
    )
    .await;
    let file = "name,code,qty,site\n,abc,0,9\n";
    let english = r#"code "abc": expected at most 2 characters, not 3; name: a value is required; "#.to_owned()
        + r#"qty "0": breaks the rule positive, which expects qty > 0; site "9": there is no such row in site"#;
    let load = case.import("", file).await;
    assert_eq!(load.messages(), [(2, english.as_str())]);
    assert_eq!(load.failures[0].display.as_deref(), Some(r#"code="abc", qty="0", site="9""#));
    let chinese = r#"code "abc"：最多 2 个字符，实际 3 个；name：不能为空；qty "0"：不符合规则 positive，应满足 qty > 0；site "9"：site 中没有对应的记录"#;
    assert_eq!(case.import_with("", file, &["--language=zh"]).await.messages(), [(2, chinese)]);
}

#[tokio::test]
async fn checks_see_defaults_generated_columns_and_the_stored_row() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, low int DEFAULT 5, high int CHECK (high >= low),
                         area int GENERATED ALWAYS AS (high * high) STORED CHECK (area < 10000));
         INSERT INTO t VALUES (1, 50, 60)",
    )
    .await;
    let load = case.import("mode = 'upsert'", "id,high\n1,40\n2,40\n3,4\n4,100\n5,\n").await;
    assert_eq!((load.counts(), load.codes()), ([2, 0, 0], ["2 check", "4 check", "5 check"].map(String::from).into()));
}

#[tokio::test]
async fn a_check_that_raises_an_error_fails_only_its_row() {
    let case = Case::new("CREATE TABLE t (parts int CHECK (100 / parts > 1))").await;
    let load = case.import("", "parts\n1\n0\n2\n200\n0\n").await;
    assert_eq!(load.codes(), ["3 refused", "5 check", "6 refused"]);
    assert_eq!(load.failures[0].message, r#"parts "0": the database refused the row: it leads to a division by zero"#);
    case.sql(
        "CREATE FUNCTION known(n int) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
             IF n = 7 THEN RAISE 'no sevens' USING ERRCODE = 'ZZ007'; END IF; RETURN true; END $$;
         ALTER TABLE t ADD n int CHECK (known(n))",
    )
    .await;
    let load = case.check("", "parts,n\n1,7\n1,8\n").await;
    assert_eq!(load.messages(), [(2, r#"n "7": the database refused the row: no sevens"#)]);
}

#[tokio::test]
async fn domains_arrays_and_other_types_are_checked_as_postgresql_would() {
    let case = Case::new(
        "CREATE DOMAIN even AS int CHECK (VALUE % 2 = 0);
         CREATE TABLE t (a even, b int[], c inet, d jsonb, e varchar(2)[])",
    )
    .await;
    let file = "a,b,c,d,e\n2,{1},::1,1,{ab}\n3,,,,\n,{x},,,\n,,nowhere,,\n,,,\"\"\"\\u0000\"\"\",\n,,,,{abc}\n";
    let load = case.import("", file).await;
    assert_eq!(load.codes(), (3..=7).map(|row| format!("{row} invalid_value")).collect::<Vec<_>>());
    assert_eq!(load.failures[0].message, r#"a "3": expected a valid even"#);
}

#[tokio::test]
async fn unique_indexes_are_foreseen_with_their_expressions_predicates_and_types() {
    let case = Case::new(
        "CREATE TABLE t (mail text, gone bool DEFAULT false, price numeric UNIQUE, at timestamptz UNIQUE,
                         slot int, shelf int DEFAULT 1, UNIQUE NULLS NOT DISTINCT (slot, shelf));
         CREATE UNIQUE INDEX ON t (lower(mail)) WHERE NOT gone;
         INSERT INTO t (mail, gone, slot) VALUES ('old', false, NULL), ('left', true, 0)",
    )
    .await;
    let file = "mail,price,at,slot\nOLD,,,1\nLEFT,1.50,2024-01-31 08:00+08,2\nleft,,,3\n,1.5,,4\n,,2024-01-31 00:00,5\nnew,,,\n";
    let load = case.import_with("", file, &["--time-zone=UTC"]).await;
    assert_eq!(load.codes(), ["2 key_exists", "4 key_repeated", "5 key_repeated", "6 key_repeated", "7 key_exists"]);
}

#[tokio::test]
async fn a_key_repeated_thousands_of_rows_later_is_found() {
    let case = Case::new("CREATE TABLE t (id int PRIMARY KEY)").await;
    let rows: String = (1..=4500).chain([17]).map(|id| format!("{id}\n")).collect();
    let load = case.import("", &format!("id\n{rows}")).await;
    assert_eq!(load.messages(), [(4502, r#"id "17": repeats the key of row 18"#)]);
}

#[tokio::test]
async fn a_before_trigger_may_fix_a_row_so_a_trial_confirms_each_failure() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, slug text NOT NULL, qty int CHECK (qty > 0));
         CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF NEW.id = 5 THEN RAISE 'five is reserved'; ELSIF NEW.id = 6 THEN RETURN NULL; END IF;
             NEW.slug := 'n' || NEW.id; NEW.qty := abs(NEW.qty); RETURN NEW; END $$;
         CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill()",
    )
    .await;
    let load = case.import("", "id,qty\n1,-1\n2,0\n1,3\n5,1\n6,1\n").await;
    assert_eq!(load.codes(), ["3 check", "4 key_repeated", "5 write:refused"]);
    assert!(load.warnings().contains("cannot foresee what these triggers do (fill); whether a trigger fills (slug)"));
    assert_eq!(load.failures[2].message, "the database refused the row: five is reserved");
    assert_eq!(load.receipts.iter().map(|receipt| &receipt.outcome).collect::<Vec<_>>(), ["inserted", "filtered"]);
    assert_eq!(case.rows("TABLE t").await, ["1,n1,1"]);
}

#[tokio::test]
async fn a_deferred_violation_fails_its_own_row_with_its_cause() {
    let case = Case::new(
        "CREATE TABLE site (id int PRIMARY KEY); INSERT INTO site VALUES (1);
         CREATE TABLE t (id int, site int REFERENCES site DEFERRABLE INITIALLY DEFERRED)",
    )
    .await;
    let expected = [(3, r#"site "2": there is no such row in site"#)];
    assert_eq!(case.import("", "id,site\n1,1\n2,2\n").await.messages(), expected);
    case.sql(
        "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
         CREATE TRIGGER pass BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pass()",
    )
    .await;
    let load = case.import("accept = ['same_file']", "id,site\n3,1\n4,2\n5,\n").await;
    assert_eq!((load.messages(), load.codes()), (expected.into(), vec!["3 foreign_key".to_owned()]));
    assert_eq!(case.rows("SELECT id FROM t ORDER BY 1").await, ["1", "3", "5"]);
}

#[tokio::test]
async fn a_row_may_refer_to_any_row_of_the_file_that_loads() {
    let case =
        Case::new("CREATE TABLE t (id int PRIMARY KEY, boss bigint REFERENCES t, age int); INSERT INTO t VALUES (0)")
            .await;
    let chain: String = (10..2500).map(|id| format!("{id},{},\n", id - 1)).collect();
    let file = format!("id,boss,age\n0,9,\n1,1,\n2,3,\n3,2,\n4,5,\n5,6,\n6,,x\n7,2400,\n9,0,\n{chain}");
    let load = case.import("mode = 'upsert'", &file).await;
    assert_eq!(load.codes(), ["6 foreign_key", "7 foreign_key", "8 not_an_integer"]);
    assert_eq!(load.counts(), [2495, 1, 0]);
}

#[tokio::test]
async fn partitions_take_their_rows_and_a_row_with_none_fails_alone() {
    let case = Case::new(
        "CREATE TABLE t (id int, region text, qty int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
         CREATE TABLE north PARTITION OF t FOR VALUES IN ('n'); CREATE TABLE south PARTITION OF t FOR VALUES IN ('s');
         INSERT INTO t VALUES (1, 'n', 1)",
    )
    .await;
    let load = case.import_with("mode = 'upsert'", "id,region,qty\n1,n,2\n1,s,3\n1,w,4\n", &["--undoable"]).await;
    assert_eq!(load.codes(), ["4 write:no_partition"]);
    assert_eq!(case.rows("SELECT tableoid::regclass, qty FROM t ORDER BY qty").await, ["north,2", "south,3"]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("TABLE t").await, ["1,n,1"]);
}

#[tokio::test]
async fn row_level_security_applies() {
    let case = Case::as_role(
        "CREATE TABLE t (id int PRIMARY KEY, team text, qty int); INSERT INTO t VALUES (1, 'ours', 1), (2, 'theirs', 2);
         ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t USING (team = 'ours');
         GRANT SELECT, INSERT, UPDATE ON t TO {role}",
    )
    .await;
    let load = case.import("mode = 'upsert'", "id,team,qty\n1,ours,5\n2,ours,6\n3,theirs,7\n4,ours,8\n").await;
    assert_eq!(load.codes(), ["3 write:key_exists", "4 write:row_security"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,ours,5", "2,theirs,2", "4,ours,8"]);
}

#[tokio::test]
async fn a_role_that_may_only_insert_can_insert_and_is_told_what_else_it_lacks() {
    let case = Case::as_role(
        "CREATE TABLE site (id int PRIMARY KEY);
         CREATE TABLE t (id int PRIMARY KEY, site int REFERENCES site); INSERT INTO t VALUES (1); GRANT INSERT ON t TO {role}",
    )
    .await;
    assert_eq!(case.import("", "id,site\n1,\n2,\n3,9\n").await.codes(), ["2 write:key_exists", "4 write:foreign_key"]);
    assert!(case.refusal("mode = 'upsert'", &[]).await.contains("GRANT SELECT, UPDATE ON"));
}
