//! A table for a file that has none yet.

use crate::case::Case;

const FILE: &str =
    "Order No.,Zip,order,When,it's; \\ odd,Tag,Tag\nA-1,007,1.50,2024-01-31,true,x,y\nA-2,12,2,,false,,z\n";

#[tokio::test]
async fn schema_prints_a_table_that_the_file_then_fills() {
    let case = Case::new("").await;
    case.rig.file("My Orders.csv", FILE);
    let sql = case.rig.cli(&["schema", "My Orders.csv"]).await.exits(0).stdout;
    let start = "CREATE TABLE my_orders (\n    order_no text,\n    zip      text,\n    \"order\"  numeric,\n    \"when\"   date,\n";
    assert!(sql.starts_with(start) && sql.contains("-- ALTER TABLE my_orders ADD PRIMARY KEY (order_no);"), "{sql}");
    assert!(sql.ends_with("--header 'G=tag_2'\n"), "{sql}");
    case.sql(&sql).await;
    let task = case
        .rig
        .cli(&["import", "My Orders.csv", "--table=my_orders", "--header=G=tag_2", "--json"])
        .await
        .exits(0)
        .task();
    assert_eq!(task.warnings, [""; 0]);
    assert_eq!(case.rows("TABLE my_orders").await, ["A-1,007,1.50,2024-01-31,t,x,y", "A-2,12,2,,f,,z"]);
}

#[tokio::test]
async fn create_makes_the_table_and_loads_it_and_never_alters_one() {
    let case = Case::new("").await;
    case.rig.file("t.csv", FILE);
    let create =
        async |more: &[&str]| case.rig.cli(&[&["import", "t.csv", "--table=T", "--create"], more].concat()).await;
    create(&["--undoable"]).await.exits(1).says("such as --key order_no");
    create(&["--undoable", "--key=order_no"]).await.exits(0).says("PRIMARY KEY (order_no)");
    create(&[]).await.exits(1).says("exists already");
    assert_eq!(case.rows("SELECT order_no, tag_2 FROM t").await, ["A-1,y", "A-2,z"]);
}
