//! `waybill history`.

use waybill_tests::Rig;

async fn import(rig: &Rig, content: &str, args: &[&str]) {
    rig.file("rows.csv", content);
    let output = rig.cli(&[&["import", "rows.csv", "--table", "t"], args].concat()).await;
    assert!([0, 3].contains(&output.code), "{output:?}");
}

/// `task owner place outcome old_values` of each entry.
async fn history(rig: &Rig, args: &[&str]) -> Vec<String> {
    let mut command = rig.ownerless_command();
    command.args(["history", "--json"]).args(args);
    let entries = waybill_tests::Process::spawn(&mut command).output().await.exits(0).json();
    let line = |entry: &serde_json::Value| {
        let parts =
            ["task_id", "created_by", "source_location", "outcome", "old_values"].map(|name| entry[name].to_string());
        parts.join(" ").replace('"', "")
    };
    entries.as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn a_rows_history_has_every_import_and_undo_with_the_old_values_that_were_kept() {
    let rig = Rig::working().await;
    rig.sql("CREATE TABLE t (sku text PRIMARY KEY, price numeric(8, 2)); CREATE TABLE other (LIKE t INCLUDING ALL)")
        .await;
    let filler: String = (0..250).map(|n| format!("F{n},1\n")).collect();
    import(&rig, &format!("sku,price\n{filler}A,1\n"), &["--owner", "night"]).await;
    import(&rig, &format!("sku,price\n{filler}B,x\nA,2\n"), &["--mode", "upsert", "--undoable"]).await;
    rig.cli(&["undo", "2"]).await.exits(0);
    import(&rig, "sku,price\nB,1\nA,x\n", &["--mode", "upsert"]).await;
    import(&rig, "sku\nA\n", &["--mode", "delete", "--undoable"]).await;
    rig.cli(&["import", "rows.csv", "--table", "other"]).await.exits(0);

    let expected = [
        "1 night row 252 inserted null",
        "2 tester row 253 updated {price:1.00}",
        "3 tester row 253 updated null",
        "4 tester row 3 null null",
        "5 tester row 2 deleted {sku:A,price:1.00}",
    ];
    assert_eq!(history(&rig, &["--table", "t", "--key", "A"]).await, expected);
    assert_eq!(history(&rig, &["--table", "t", "--key", "A", "--owner", "night"]).await, expected[..1]);
    let text = rig.cli(&["history", "--table", "t", "--key", "A"]).await.exits(0).stdout;
    assert!(text.contains("undone") && text.contains("failed: price") && text.contains("price=\"1.00\""), "{text}");

    rig.sql("DROP TABLE t").await;
    assert_eq!(history(&rig, &["--table", "public.t", "--key", "A"]).await, expected);
    rig.cli(&["history", "--table", "t", "--key", "A"]).await.exits(1).says("does not exist");
}

#[tokio::test]
async fn a_row_is_followed_through_a_generated_id_another_key_and_another_case() {
    let rig = Rig::working().await;
    rig.sql("CREATE TABLE t (id serial PRIMARY KEY, email text, pin text); CREATE UNIQUE INDEX by_email ON t (lower(email))")
        .await;
    rig.config("[kinds.pins]\ntable = 't'\nmode = 'update'\nkey_index = 'by_email'\nundoable = true\ncolumns.pin.sensitive = true");
    import(&rig, "email,pin\nb@example.com,1111\na@example.com,2222\n", &[]).await;
    rig.file("pins.csv", "email,pin\nA@Example.com,3333\n");
    rig.cli(&["submit", "pins", "pins.csv"]).await.exits(0);
    for key in ["2", "a@EXAMPLE.com"] {
        let found = history(&rig, &["--table", "t", "--key", key]).await;
        assert_eq!(found, ["1 tester row 3 inserted null", "2 tester row 2 updated {pin:***}"], "{key}");
    }
}

#[tokio::test]
async fn a_key_of_several_columns_is_found_within_a_scope_and_a_keyless_import_is_named() {
    let rig = Rig::working().await;
    rig.sql("CREATE TABLE t (tenant integer, no text, line integer, PRIMARY KEY (tenant, no, line))").await;
    for tenant in ["tenant=1", "tenant=2"] {
        import(&rig, "no,line\n\"S,1\",1\n\"S,1\",2\n", &["--scope", tenant]).await;
    }
    let key = ["--table", "t", "--key", "\"S,1\",2"];
    assert_eq!(history(&rig, &key).await.len(), 2);
    assert_eq!(history(&rig, &[&key[..], &["--scope", "tenant=2"]].concat()).await, ["2 tester row 3 inserted null"]);

    rig.sql("ALTER TABLE t DROP CONSTRAINT t_pkey").await;
    import(&rig, "tenant,no,line\n3,x,1\n", &[]).await;
    rig.cli(&["history", "--table", "t", "--key", "x"]).await.exits(0).says("their receipts show no key: 1");
}

#[tokio::test]
async fn a_key_is_found_whole_whatever_characters_it_has() {
    let rig = Rig::working().await;
    rig.sql("CREATE TABLE t (sku text PRIMARY KEY)").await;
    import(&rig, "sku\n\"2\"\" pipe\"\npipe\n\"{a,b}\"\n", &[]).await;
    for (key, row) in [("2\" pipe", 2), ("pipe", 3), ("{a,b}", 4)] {
        let found = history(&rig, &["--table", "t", "--key", key]).await;
        assert_eq!(found, [format!("1 tester row {row} inserted null")], "{key}");
    }
}
