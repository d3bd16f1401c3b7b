//! A shop's tables, its template and its files.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
pub struct Shop {
    /// Whether a line is known by its position within its order.
    pub has_positions: bool,
    has_line_ids: bool,
    /// What follows `REFERENCES orders`.
    reference: &'static str,
    /// Whether a trigger of the lines keeps a sum in their order, and refuses a quantity of 13.
    has_trigger: bool,
    pub replaces: bool,
}

pub struct Order {
    pub no: u32,
    pub customer: &'static str,
    /// Whether one of its later rows names another customer.
    pub disagrees: bool,
    /// Position, product and quantity.
    pub lines: Vec<(u32, &'static str, &'static str)>,
    pub tags: Vec<&'static str>,
}

pub struct Sheet {
    pub mode: &'static str,
    /// By their first rows.
    pub orders: Vec<Order>,
    pub name: &'static str,
    pub text: String,
}

fn any<T: Copy>(rng: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

fn seldom<T: Copy>(rng: &mut StdRng, usual: &[T], odd: &[T]) -> T {
    let choices = if rng.random_ratio(1, 12) { odd } else { usual };
    any(rng, choices)
}

impl Shop {
    pub fn generate(rng: &mut StdRng) -> Self {
        Self {
            has_positions: rng.random(),
            has_line_ids: rng.random(),
            reference: any(rng, &["", "ON DELETE CASCADE", "DEFERRABLE INITIALLY DEFERRED"]),
            has_trigger: rng.random(),
            replaces: rng.random_ratio(3, 4),
        }
    }

    pub fn create(self, schema: &str) -> String {
        let part = |is_wanted: bool, sql: &str| if is_wanted { sql.to_owned() } else { String::new() };
        let (id, key) =
            (part(self.has_line_ids, "id serial PRIMARY KEY,"), part(self.has_positions, ", UNIQUE (order_id, pos)"));
        let trigger = part(
            self.has_trigger,
            "CREATE TRIGGER sums AFTER INSERT OR UPDATE OR DELETE ON lines FOR EACH ROW EXECUTE FUNCTION sums();",
        );
        format!(
            "CREATE SCHEMA {schema}; SET search_path = {schema};
             CREATE TABLE products (id int PRIMARY KEY, tenant int, sku text);
             INSERT INTO products VALUES (1, 1, 'A'), (2, 1, 'B'), (3, 2, 'C');
             CREATE TABLE orders (
                 id serial PRIMARY KEY, tenant int NOT NULL, no int NOT NULL, customer text NOT NULL,
                 units int NOT NULL DEFAULT 0, UNIQUE (tenant, no));
             CREATE TABLE lines (
                 {id} order_id int NOT NULL REFERENCES orders {reference}, pos int NOT NULL,
                 product_id int NOT NULL REFERENCES products, qty int NOT NULL CHECK (qty > 0) {key});
             CREATE TABLE tags (id serial PRIMARY KEY, name text NOT NULL UNIQUE, slug text NOT NULL);
             CREATE TABLE tagged (
                 order_id int REFERENCES orders {reference}, tag_id int REFERENCES tags, PRIMARY KEY (order_id, tag_id));
             CREATE TABLE facts (tenant int, month int, amount int CHECK (amount > 0));
             INSERT INTO facts SELECT n % 2 + 1, n % 3, n % 5 + 1 FROM generate_series(1, 40) n;
             INSERT INTO orders (tenant, no, customer) VALUES (2, 1, 'Theirs');
             INSERT INTO lines (order_id, pos, product_id, qty) VALUES (1, 1, 3, 1);
             CREATE FUNCTION sums() RETURNS trigger LANGUAGE plpgsql SET search_path = {schema} AS $$ BEGIN
                 IF NEW.qty = 13 THEN RAISE 'sold out'; END IF;
                 UPDATE orders SET units = (SELECT coalesce(sum(qty), 0) FROM lines WHERE order_id = orders.id)
                 WHERE id IN (NEW.order_id, OLD.order_id);
                 RETURN NULL;
             END $$;
             {trigger}
             GRANT USAGE ON SCHEMA {schema} TO importer; GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO importer;
             GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO importer",
            reference = self.reference
        )
    }

    pub fn template(self, schema: &str, mode: &str) -> Value {
        let product = json!({ "headers": ["sku"], "lookup": format!("{schema}.products.sku") });
        let tag = json!({
            "headers": ["tags"], "split": ",", "lookup": format!("{schema}.tags.name"), "create": { "slug": "lower(name)" },
        });
        let child = |table, columns| json!({ "table": format!("{schema}.{table}"), "replace": self.replaces, "columns": columns });
        let mut template = json!({
            "table": format!("{schema}.orders"), "mode": mode, "key": ["no"], "scope": ["tenant"], "accept": ["empty_column"],
            "children": { "lines": child("lines", json!({ "product_id": product })), "tags": child("tagged", json!({ "tag_id": tag })) },
        });
        if mode == "sync" {
            template["max_missing"] = "100%".into();
        }
        template
    }
}

impl Order {
    fn generate(rng: &mut StdRng, no: u32) -> Self {
        let line = |pos: u32| {
            (
                seldom(rng, &[pos], &[1]),
                seldom(rng, &["A", "B"], &["C", "D"]),
                seldom(rng, &["1", "1", "2"], &["0", "13", "x"]),
            )
        };
        let mut lines: Vec<_> = (1..=3).map(line).collect();
        lines.truncate(rng.random_range(0..=3));
        let tags = (0..rng.random_range(0..3)).map(|_| any(rng, &["Rush", "Gift"])).collect();
        Self { no, customer: seldom(rng, &["Acme"], &["Globex"]), disagrees: false, lines, tags }
    }

    /// A row for each line. A later one repeats the order's own cells, or leaves them empty.
    fn rows(&mut self, rng: &mut StdRng) -> Vec<String> {
        let Self { no, customer, lines, tags, .. } = &*self;
        let mut lines: Vec<String> = lines.iter().map(|(pos, sku, qty)| format!("{pos},{sku},{qty}")).collect();
        lines.extend(lines.is_empty().then(|| ",,".to_owned()));
        let own = format!("{customer},\"{}\"", tags.join(", "));
        let cells: Vec<&str> =
            (0..lines.len()).map(|nth| if nth == 0 { &own } else { seldom(rng, &[&own, ","], &["Other,"]) }).collect();
        let rows = cells.iter().zip(&lines).map(|(cells, line)| format!("{no},{cells},{line}\n")).collect();
        self.disagrees = cells.contains(&"Other,");
        rows
    }

    fn json(&self) -> Value {
        let lines: Vec<Value> =
            self.lines.iter().map(|(pos, sku, qty)| json!({ "pos": pos, "sku": sku, "qty": qty })).collect();
        json!({ "no": self.no, "customer": self.customer, "lines": lines, "tags": self.tags })
    }

    fn xml(&self) -> String {
        let lines: String = self
            .lines
            .iter()
            .map(|(pos, sku, qty)| format!("<line pos='{pos}' sku='{sku}'><qty>{qty}</qty></line>"))
            .collect();
        let tags: String = self.tags.iter().map(|tag| format!("<tag>{tag}</tag>")).collect();
        format!(
            "<order no='{}'><customer>{}</customer><lines>{lines}</lines><tags>{tags}</tags></order>\n",
            self.no, self.customer
        )
    }
}

impl Sheet {
    pub fn generate(rng: &mut StdRng, is_first: bool) -> Self {
        let modes = ["insert", "upsert", "upsert", "upsert", "skip-existing", "update", "delete", "sync"];
        let mode = any(rng, &modes[..if is_first { 2 } else { modes.len() }]);
        let mut numbers: Vec<u32> = (1..=seldom(rng, &[10], &[250])).collect();
        numbers.shuffle(rng);
        numbers.truncate(numbers.len() * 3 / 4);
        let mut orders: Vec<Order> = numbers.into_iter().map(|no| Order::generate(rng, no)).collect();
        let name = any(rng, &["near.csv", "far.csv", "orders.json", "orders.xml"]);
        let text = match name {
            "orders.json" => Value::from_iter(orders.iter().map(Order::json)).to_string(),
            "orders.xml" => format!("<orders>{}</orders>", String::from_iter(orders.iter().map(Order::xml))),
            _ => {
                let mut rows: Vec<(usize, String)> =
                    orders.iter_mut().flat_map(|it| it.rows(rng).into_iter().enumerate()).collect();
                rows.sort_by_key(|(nth, _)| if name == "far.csv" { *nth } else { 0 });
                rows.into_iter().fold("no,customer,tags,pos,sku,qty\n".to_owned(), |text, (_, row)| text + &row)
            }
        };
        Self { mode, orders, name, text }
    }
}

/// Month and amount.
pub fn facts(rng: &mut StdRng) -> Vec<(u32, &'static str)> {
    (0..rng.random_range(1..8)).map(|_| (rng.random_range(1..4), seldom(rng, &["1", "2"], &["0", "x"]))).collect()
}
