//! Fills a new column of a table that the application goes on using.
//!
//! The reader pages by key and goes on from there after a crash. Each batch reads its rows again and locks them, so a
//! name that somebody changes meanwhile gets the slug of its new value.

use serde::{Deserialize, Serialize};
use waybill::parts::{QueryReader, TableWriter};
use waybill::{Kind, Pipeline, Result, Waybill};

#[derive(Serialize, Deserialize)]
struct Product {
    id: i64,
    name: String,
}

#[derive(Serialize)]
struct Slug {
    id: i64,
    slug: String,
}

fn slug(Product { id, name }: Product) -> Result<Option<Slug>> {
    let words: Vec<&str> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    Ok(Some(Slug { id, slug: words.join("-").to_lowercase() }))
}

fn main() -> std::process::ExitCode {
    let products = QueryReader::keyset("SELECT id, name FROM products WHERE slug IS NULL", &["id"]).lock_rows();
    let slugs = Pipeline::new(Kind::new("slugs").batch_size(100), products)
        .transform(slug)
        .writer(TableWriter::new("products").update(&["id"]));
    Waybill::new().processor(slugs).main()
}
