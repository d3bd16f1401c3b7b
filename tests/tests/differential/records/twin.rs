//! What a careful person would write in SQL for each order. The twin's schema is the search path.

use super::generate::{Order, Shop};
use crate::lab::Db;

/// Each order with its lines and tags, and with no id.
pub const RECORD: &str = "
    SELECT concat_ws(' ', tenant, no, customer, units,
        ARRAY(SELECT (pos, product_id, qty) FROM lines WHERE order_id = o.id ORDER BY 1),
        ARRAY(SELECT (name, slug) FROM tagged JOIN tags ON tags.id = tag_id WHERE order_id = o.id ORDER BY 1))
    FROM orders o";

/// Returns the order's fate.
pub async fn write(db: &mut Db, shop: Shop, mode: &str, order: &Order) -> sqlx::Result<&'static str> {
    let Order { no, customer, disagrees, .. } = order;
    let look = format!("{RECORD} WHERE (tenant, no) = (1, {no})");
    let before = db.column(&look).await?;
    let statements = match (mode, before.is_empty()) {
        ("delete", true) => return Ok("unchanged"),
        ("delete", false) => return delete(db, &format!("no = {no}")).await.map(|_| "deleted"),
        _ if *disagrees => return Ok("failed"),
        ("insert", false) | ("update", true) => return Ok("failed"),
        // Its cells are read, though nothing is written.
        ("skip-existing", false) => {
            let is_read = db.run(&format!("BEGIN; {}", given(shop, order))).await.is_ok();
            return db.run("ROLLBACK").await.map(|_| if is_read { "unchanged" } else { "failed" });
        }
        (_, true) => format!("INSERT INTO orders (tenant, no, customer) VALUES (1, {no}, '{customer}')"),
        (_, false) => format!("UPDATE orders SET customer = '{customer}' WHERE (tenant, no) = (1, {no})"),
    };
    let written =
        db.run(&format!("BEGIN; {statements}; {}; {}; COMMIT", given(shop, order), children(shop, order))).await;
    if written.is_err() {
        return db.run("ROLLBACK").await.map(|_| "failed");
    }
    Ok(match db.column(&look).await? {
        _ if before.is_empty() => "inserted",
        after if after == before => "unchanged",
        _ => "updated",
    })
}

/// Reads the order's lines into the table `given`.
fn given(shop: Shop, order: &Order) -> String {
    let key = if shop.has_positions { "UNIQUE" } else { "" };
    let create =
        format!("CREATE TEMPORARY TABLE given (pos int {key}, product_id int NOT NULL, qty int) ON COMMIT DROP");
    order.lines.iter().fold(create, |sql, (pos, sku, qty)| {
        format!("{sql}; INSERT INTO given VALUES ({pos}, (SELECT id FROM products WHERE (tenant, sku) = (1, '{sku}')), '{qty}')")
    })
}

fn children(shop: Shop, Order { no, tags, .. }: &Order) -> String {
    let (id, tags) = (format!("(SELECT id FROM orders WHERE (tenant, no) = (1, {no}))"), tags.join(","));
    let clear = format!(
        "DELETE FROM lines WHERE order_id = {id} AND {0}; DELETE FROM tagged WHERE order_id = {id} AND {0}",
        shop.replaces
    );
    let lines = match shop.has_positions {
        true => "TABLE given) g ON CONFLICT (order_id, pos) DO UPDATE SET (product_id, qty) = (excluded.product_id, excluded.qty)".into(),
        false => format!("TABLE given EXCEPT ALL SELECT pos, product_id, qty FROM lines WHERE order_id = {id}) g"),
    };
    format!(
        "{clear}; INSERT INTO lines (order_id, pos, product_id, qty) SELECT {id}, * FROM ({lines};
         INSERT INTO tags (name, slug) SELECT name, lower(name) FROM unnest('{{{tags}}}'::text[]) name ON CONFLICT DO NOTHING;
         INSERT INTO tagged SELECT {id}, id FROM tags WHERE name = ANY ('{{{tags}}}') ON CONFLICT DO NOTHING"
    )
}

/// Returns the numbers of the orders that have gone.
pub async fn remove_missing(db: &mut Db, listed: &[Order]) -> sqlx::Result<Vec<String>> {
    let listed: Vec<u32> = listed.iter().map(|order| order.no).collect();
    delete(db, &format!("no <> ALL (ARRAY{listed:?})")).await
}

async fn delete(db: &mut Db, condition: &str) -> sqlx::Result<Vec<String>> {
    let orders = format!("FROM orders WHERE tenant = 1 AND {condition}");
    let children =
        ["lines", "tagged"].map(|table| format!("DELETE FROM {table} WHERE order_id IN (SELECT id {orders});"));
    db.column(&format!("{} DELETE {orders} RETURNING no", children.concat())).await
}

/// Returns whether it went through.
pub async fn replace(db: &mut Db, schema: &str, facts: &[(u32, &str)]) -> bool {
    let months: Vec<u32> = facts.iter().map(|(month, _)| *month).collect();
    let delete = format!("DELETE FROM {schema}.facts WHERE tenant = 1 AND month = ANY (ARRAY{months:?})");
    let insert = |sql, (month, amount): &(u32, &str)| {
        format!("{sql}; INSERT INTO {schema}.facts VALUES (1, {month}, '{amount}')")
    };
    db.run(&facts.iter().fold(delete, insert)).await.is_ok()
}
