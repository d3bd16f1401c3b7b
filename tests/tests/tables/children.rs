//! Records: a row with the rows that belong to it, which load, fail and are undone as one item.

use serde_json::json;

use crate::case::Case;

const SHOP: &str = "
    CREATE TABLE products (id serial PRIMARY KEY, sku text UNIQUE); INSERT INTO products (sku) VALUES ('A'), ('B'), ('C');
    CREATE TABLE t (id serial PRIMARY KEY, no text NOT NULL UNIQUE, customer text NOT NULL);
    CREATE TABLE lines (
        id serial PRIMARY KEY, order_id int NOT NULL REFERENCES t, product_id int NOT NULL REFERENCES products,
        qty int NOT NULL CHECK (qty > 0));
    CREATE TABLE tags (id serial PRIMARY KEY, name text NOT NULL UNIQUE, slug text NOT NULL);
    CREATE TABLE tagged (order_id int REFERENCES t, tag_id int REFERENCES tags, PRIMARY KEY (order_id, tag_id))";
const ORDERS: &str = "
    mode = 'upsert'
    key = ['no']
    children.lines = { table = 'lines', replace = true, columns.product_id = { headers = ['SKU'], lookup = 'products.sku' } }
    children.tags.table = 'tagged'
    children.tags.replace = true
    children.tags.columns.tag_id = { headers = ['Tags'], split = ',', lookup = 'tags.name', create = { slug = 'lower(name)' } }";
const FILE: &str = "no,customer,SKU,qty,Tags\n1,Acme,A,1,\"Rush, Gift\"\n2,Globex,B,2,\n1,,C,3,\n";
const LOADED: [&str; 2] = ["1 Acme A1 C3 gift rush", "2 Globex B2"];

async fn orders(case: &Case) -> Vec<String> {
    let sql = "SELECT concat_ws(' ', no, customer,
                   (SELECT string_agg(sku || qty, ' ' ORDER BY sku, qty) FROM lines JOIN products p ON p.id = product_id
                    WHERE order_id = t.id),
                   (SELECT string_agg(slug, ' ' ORDER BY slug) FROM tagged JOIN tags ON tags.id = tag_id WHERE order_id = t.id))
               FROM t ORDER BY no";
    case.rig.rows(sql).await
}

async fn loaded() -> Case {
    let case = Case::new(SHOP).await;
    assert_eq!(case.import(ORDERS, FILE).await.counts(), [2, 0, 0]);
    case
}

#[tokio::test]
async fn rows_with_one_key_are_one_item_wherever_they_stand() {
    let case = loaded().await;
    assert_eq!(orders(&case).await, LOADED);
    let locations = "SELECT source_location FROM waybill.sys_task_detail WHERE stage = 'processing' ORDER BY item_no";
    assert_eq!(case.rig.rows(locations).await, ["rows 2, 4", "row 3"]);
    assert_eq!(case.import(ORDERS, FILE).await.counts(), [0, 0, 2]);
}

#[tokio::test]
async fn a_record_with_one_bad_row_fails_whole_and_names_the_row() {
    let case = Case::new(SHOP).await;
    let file =
        "no,customer,SKU,qty,Tags\n1,Acme,A,1,New\n1,Acme,Z,1,\n2,Acme,A,1,\n2,Globex,B,1,\n3,Acme,A,0,\n4,Acme,A,1,\n";
    let load = case.import(ORDERS, file).await;
    assert_eq!(load.codes(), ["2 lookup_not_found", "4 disagrees", "6 check"]);
    assert_eq!(load.messages()[0], (2, "row 3: SKU \"Z\": not found in products.sku"));
    assert_eq!(load.messages()[1], (4, "row 5: customer \"Globex\": differs from row 4, which has the same key"));
    assert_eq!((orders(&case).await, case.rig.count("tags").await), (vec!["4 Acme A1".to_owned()], 0));

    case.sql("INSERT INTO products (sku) VALUES ('Z')").await;
    assert_eq!(case.then("retry", &load).await.counts(), [1, 0, 0]);
    assert_eq!(orders(&case).await, ["1 Acme A1 Z1 new", "4 Acme A1"]);
}

#[tokio::test]
async fn a_line_that_only_the_write_refuses_takes_its_record_along() {
    let case = loaded().await;
    case.sql(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'sold out'; END $$;
         CREATE TRIGGER refuse AFTER INSERT ON lines FOR EACH ROW WHEN (NEW.qty = 13) EXECUTE FUNCTION refuse()",
    )
    .await;
    let load = case.import(ORDERS, "no,customer,SKU,qty\n1,Other,B,1\n1,,B,13\n3,Acme,A,13\n4,Acme,A,4\n").await;
    assert_eq!(load.codes(), ["2 write:refused", "4 write:refused"]);
    assert!(load.messages()[0].1.starts_with("row 3: "), "{load:?}");
    assert_eq!(orders(&case).await, [LOADED[0], LOADED[1], "4 Acme A4"]);
}

#[tokio::test]
async fn a_record_that_is_sent_again_replaces_its_children_under_one_preview_and_one_undo() {
    let case = loaded().await;
    let before = case.rows("TABLE lines ORDER BY id").await;
    let file = "no,customer,SKU,qty,Tags\n1,Acme,A,1,Gift\n1,Acme,B,9,Gift\n2,Initech,B,2,\n3,Acme,C,1,Late\n";
    let held = case.import_with(ORDERS, file, &["--confirm"]).await;
    let preview = &held.task["preview"];
    assert_eq!([&preview["insert"], &preview["update"], &preview["create"]], [1, 2, 1]);
    assert_eq!(
        preview["children"],
        json!([
            { "name": "lines", "table": "lines", "insert": 2, "update": 0, "delete": 1, "unchanged": 2 },
            { "name": "tags", "table": "tagged", "insert": 1, "update": 0, "delete": 1, "unchanged": 1 },
        ])
    );
    let load = case.then("confirm", &held).await;
    assert_eq!(orders(&case).await, ["1 Acme A1 B9 gift", "2 Initech B2", "3 Acme C1 late"]);
    assert_eq!(case.undo(&load).await.counts(), [0, 3, 0]);
    assert_eq!(orders(&case).await, LOADED);
    assert_eq!(case.rows("TABLE lines ORDER BY id").await, before);
}

#[tokio::test]
async fn an_undo_leaves_a_record_whole_of_which_a_line_has_changed_since() {
    let case = Case::new(SHOP).await;
    let load = case.import(ORDERS, FILE).await;
    case.sql("UPDATE lines SET qty = 7 WHERE qty = 3").await;
    assert_eq!(case.undo(&load).await.failures.iter().map(|it| &*it.codes[0]).collect::<Vec<_>>(), ["changed_since"]);
    assert_eq!(orders(&case).await, ["1 Acme A1 C7 gift rush"]);
}

#[tokio::test]
async fn children_that_the_file_does_not_speak_of_stay_and_so_do_those_of_a_child_that_does_not_replace() {
    let case = loaded().await;
    assert_eq!(case.import(ORDERS, "no,customer\n1,Other\n").await.counts(), [0, 1, 0]);
    let skipping = case.import(&ORDERS.replace("upsert", "skip-existing"), "no,customer,SKU,qty\n1,Acme,A,0\n").await;
    assert_eq!(skipping.counts(), [0, 0, 1]);
    let adding = ORDERS.replace("replace = true", "replace = false");
    assert_eq!(case.import(&adding, "no,SKU,qty,Tags\n1,A,1,Late\n1,B,2,\n").await.counts(), [0, 1, 0]);
    assert_eq!(orders(&case).await[0], "1 Other A1 B2 C3 gift late rush");
}

#[tokio::test]
async fn a_column_of_children_that_is_empty_throughout_raises_a_question() {
    let case = loaded().await;
    assert_eq!(case.import(ORDERS, "no,customer,SKU,qty\n1,Acme,,\n2,Globex,,\n").await.questions(), ["empty_column"]);
    assert_eq!(orders(&case).await, LOADED);
}

#[tokio::test]
async fn a_row_whose_key_cannot_be_read_fails_the_records_beside_it() {
    let case = Case::new(SHOP).await;
    let load = case.import(ORDERS, "no,customer,SKU,qty\n1,Acme,A,1\n,,B,2\n2,Acme,A,1\n3,Acme,A,1\n").await;
    assert_eq!(load.codes()[0], "2 maybe_incomplete");
    assert_eq!(orders(&case).await, ["3 Acme A1"]);
}

#[tokio::test]
async fn a_line_that_another_row_refers_to_is_not_dropped() {
    let case = loaded().await;
    case.sql(
        "CREATE TABLE refunds (line int REFERENCES lines ON DELETE CASCADE); INSERT INTO refunds SELECT id FROM lines",
    )
    .await;
    assert_eq!(case.import(ORDERS, "no,customer,SKU,qty\n1,Acme,A,1\n").await.codes(), ["2 referenced"]);
    assert_eq!(case.rig.count("refunds").await, 3);
}

#[tokio::test]
async fn nested_json_and_xml_give_the_same_records() {
    let case = Case::new(SHOP).await;
    let json = r#"[{"no": 1, "customer": "Acme", "lines": [{"SKU": "A", "qty": 1}, {"SKU": "C", "qty": 3}], "tags": ["Rush", "Gift"]},
                   {"no": 2, "customer": "Globex", "lines": [{"SKU": "B", "qty": 2}], "tags": []}]"#;
    let xml = r#"<orders><order no="1"><customer>Acme</customer><lines><line SKU="A" qty="1"/><line SKU="C" qty="3"/></lines>
                   <tags><tag>Rush</tag><tag>Gift</tag></tags></order>
                 <order no="2"><customer>Globex</customer><line><SKU>B</SKU><qty>2</qty></line></order></orders>"#;
    case.rig.config(&format!("[kinds.rows]\ntable = 't'\n{ORDERS}"));
    for (name, text, options) in [("orders.json", json, &[][..]), ("orders.xml", xml, &["--record", "order"])] {
        case.sql("TRUNCATE t CASCADE").await;
        case.rig.file(name, text);
        case.rig.cli(&[&["submit", "rows", name], options].concat()).await.exits(0);
        assert_eq!(orders(&case).await, LOADED, "{name}");
    }
    // An empty list drops the stored rows, and one that is left out says nothing of them.
    case.rig.file("more.json", r#"[{"no": 1, "lines": []}, {"no": 2, "lines": [{"SKU": "Z", "qty": 1}]}]"#);
    case.rig.cli(&["submit", "rows", "more.json", "--errors", "failed.csv"]).await.exits(3);
    assert_eq!(orders(&case).await, ["1 Acme gift rush", LOADED[1]]);
    let failed = std::fs::read_to_string(case.rig.folder().join("failed.csv")).unwrap();
    case.rig.file("failed.csv", failed.replace(",Z,", ",A,"));
    case.rig.cli(&["submit", "rows", "failed.csv"]).await.exits(0);
    assert_eq!(orders(&case).await[1], "2 Globex A1");
}

#[tokio::test]
async fn the_result_file_has_all_the_rows_of_a_failed_record_and_loads_once_it_is_fixed() {
    let case = Case::new(SHOP).await;
    case.import_with(ORDERS, &FILE.replace("C,3", "C,three"), &["--errors", "failed.csv"]).await;
    let failed = std::fs::read_to_string(case.rig.folder().join("failed.csv")).unwrap();
    let rows: Vec<&str> = failed.lines().skip(1).collect();
    assert!(
        rows.len() == 2 && rows[0].contains("see row 4") && rows[1].contains("expected a whole number"),
        "{failed}"
    );
    assert_eq!(case.import(ORDERS, &failed.replace(",three,", ",3,")).await.counts(), [1, 0, 0]);
    assert_eq!(orders(&case).await, LOADED);
}

#[tokio::test]
async fn a_correction_passes_over_the_records_that_are_written() {
    let case = Case::new(SHOP).await;
    let first = case.import(ORDERS, &FILE.replace("B,2", "B,two")).await;
    let second = case.import_with(ORDERS, FILE, &["--corrects", &first.task["id"].to_string()]).await;
    assert_eq!((second.counts(), second.failures.len()), ([1, 0, 0], 0));
    assert_eq!(orders(&case).await, LOADED);
}

#[tokio::test]
async fn an_export_imports_unchanged_and_never_takes_back_a_colleagues_line() {
    let case = loaded().await;
    case.rig.cli(&["export", "--kind", "rows", "--output", "out.csv"]).await.exits(0);
    let exported = std::fs::read_to_string(case.rig.folder().join("out.csv")).unwrap();
    assert!(
        exported.starts_with("no,customer,SKU,qty,Tags,Waybill version") && exported.lines().count() == 4,
        "{exported}"
    );
    assert_eq!(case.import(ORDERS, &exported).await.counts(), [0, 0, 2]);
    case.sql("UPDATE lines SET qty = 7 WHERE qty = 3").await;
    let load = case.import(ORDERS, &exported.replace("B,2", "B,5")).await;
    assert_eq!((load.codes(), load.counts()), (vec!["2 changed_since".to_owned()], [0, 1, 0]));
    assert_eq!(orders(&case).await, ["1 Acme A1 C7 gift rush", "2 Globex B5"]);

    case.rig.cli(&["blank", "--kind", "rows", "--output", "blank.xlsx"]).await.exits(0);
    let mut blank = calamine::open_workbook_auto(case.rig.folder().join("blank.xlsx")).unwrap();
    let sheet = calamine::Reader::worksheet_range_at(&mut blank, 0).unwrap().unwrap();
    assert_eq!(sheet.headers().unwrap(), ["no *", "customer *", "SKU *", "qty *", "Tags"]);
}

#[tokio::test]
async fn a_delete_and_a_sync_take_the_children_along_and_their_undo_brings_them_back() {
    let case = loaded().await;
    case.sql(
        "ALTER TABLE t ADD units int DEFAULT 10;
         CREATE FUNCTION sums() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             UPDATE t SET units = units + coalesce(NEW.qty, -OLD.qty) WHERE id = coalesce(NEW.order_id, OLD.order_id);
             RETURN NULL;
         END $$;
         CREATE TRIGGER sums AFTER INSERT OR DELETE ON lines FOR EACH ROW EXECUTE FUNCTION sums()",
    )
    .await;
    for (mode, file) in [("'delete'", "no\n1\n"), ("'sync'\nmax_missing = 1", "no,customer\n2,Globex\n")] {
        let load = case.import(&ORDERS.replace("'upsert'", mode), file).await;
        assert_eq!((load.deleted(), orders(&case).await), (1, vec![LOADED[1].to_owned()]), "{load:?}");
        case.undo(&load).await;
        assert_eq!(orders(&case).await, LOADED);
        assert_eq!(case.rig.count("t WHERE units = 10").await, 2);
    }
}

#[tokio::test]
async fn the_scope_only_and_sensitive_hold_for_children_under_a_limited_role() {
    let case = Case::as_role(
        "CREATE TABLE products (id serial PRIMARY KEY, tenant int, sku text); INSERT INTO products VALUES (1, 1, 'A'), (2, 2, 'B');
         CREATE TABLE t (id serial PRIMARY KEY, tenant int, no text, UNIQUE (tenant, no));
         CREATE TABLE lines (id serial PRIMARY KEY, order_id int REFERENCES t, product_id int REFERENCES products, pin int,
                             is_free boolean DEFAULT false);
         INSERT INTO t (tenant, no) VALUES (2, '1'); INSERT INTO lines (order_id, product_id) VALUES (1, 2);
         GRANT SELECT ON products TO {role}; GRANT SELECT, INSERT, UPDATE, DELETE ON t, lines TO {role};
         GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {role}",
    )
    .await;
    let template = "
        mode = 'upsert'
        key = ['no']
        scope = ['tenant']
        only = ['no']
        [kinds.rows.children.lines]
        table = 'lines'
        replace = true
        columns.product_id = { headers = ['SKU'], lookup = 'products.sku' }
        columns.pin.sensitive = true";
    let file = "no,SKU,pin,is_free\n1,A,1,yes\n2,B,1,yes\n3,A,secret,yes\n";
    let load = case.import_with(template, file, &["--scope", "tenant=1"]).await;
    assert_eq!(load.codes(), ["3 lookup_not_found", "4 not_an_integer"]);
    assert!(!format!("{load:?}").contains("secret"), "{load:?}");
    let lines = case.rows("SELECT tenant, product_id, is_free FROM lines JOIN t ON t.id = order_id ORDER BY 1").await;
    assert_eq!(lines, ["1,1,f", "2,2,f"]);
}

#[tokio::test]
async fn a_record_past_the_limit_is_refused_alone() {
    let case = Case::new(SHOP).await;
    let file = format!("no,customer,SKU,qty\n{}2,Acme,A,1\n", "1,Acme,A,1\n".repeat(10_001));
    let load = case.import(ORDERS, &file).await;
    assert_eq!(load.messages(), [(2, "a record may have at most 10000 rows and 16 MiB")]);
    assert_eq!(orders(&case).await, ["2 Acme A1"]);
}

#[tokio::test]
async fn a_mistake_in_a_child_is_reported_with_its_line() {
    let case = Case::new(SHOP).await;
    for (right, wrong, line, said) in [
        ("replace = true, ", "", 6, "`replace = true` or `replace = false`"),
        ("'lines', r", "'products', r", 6, "exactly one foreign key"),
        ("lower(name)", "lower(title)", 9, "column \"title\" does not exist"),
        (", create = { slug = 'lower(name)' }", ", create = true", 9, "slug"),
    ] {
        let refusal = case.refusal(&ORDERS.replace(right, wrong), &[]).await;
        assert!(refusal.contains(&format!("waybill.toml, line {line}:")) && refusal.contains(said), "{refusal}");
    }
}

#[tokio::test]
async fn the_numbers_of_a_list_that_is_split_keep_their_digits() {
    let case = Case::new(SHOP).await;
    case.import(ORDERS, "no,customer,Tags\n1,Acme,\"[4.10, 123456789012345678901]\"\n").await;
    assert_eq!(case.rows("SELECT name FROM tags ORDER BY 1").await, ["123456789012345678901", "4.10"]);
}
