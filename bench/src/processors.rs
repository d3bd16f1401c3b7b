//! Processors that insert one number an item, and the bare loop that does the same.

use std::time::Duration;

use waybill::sqlx::{self, Connection};
use waybill::{Batch, Done, Item, Items, Kind, Param, ParamType, PgConnection, Processor, Result, Selected, Source};

const INSERT: &str = "INSERT INTO numbers VALUES ($1)";

pub struct Numbers {
    name: &'static str,
    batch_size: usize,
    lanes: u32,
    wait: Option<Duration>,
}

pub const TRIVIAL: Numbers = Numbers { name: "trivial", batch_size: 1, lanes: 1, wait: None };
pub const WAITING: Numbers =
    Numbers { name: "waiting", batch_size: 10, lanes: 4, wait: Some(Duration::from_millis(2)) };

impl Processor for Numbers {
    type Item = ();

    fn kind(&self) -> Kind {
        Kind::new(self.name)
            .param(Param::new("items", ParamType::Integer))
            .batch_size(self.batch_size)
            .lanes(self.lanes)
    }

    async fn precheck(&self, source: &Source, items: &mut Items<()>) -> Result<()> {
        for no in 1..=source.params()["items"].as_i64().unwrap_or(0) {
            items.push(Item::pass(no, no.to_string(), ())).await?;
        }
        Ok(())
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<()>, _: &mut Batch) -> Result<Done> {
        if let Some(wait) = self.wait {
            tokio::time::sleep(wait).await;
        }
        sqlx::query(INSERT).bind(item.no).execute(tx).await?;
        Ok(Done::inserted())
    }
}

pub async fn insert_one_by_one(rows: i64) -> anyhow::Result<()> {
    let mut db = PgConnection::connect(&std::env::var("DATABASE_URL")?).await?;
    for no in 1..=rows {
        let mut tx = db.begin().await?;
        sqlx::query(INSERT).bind(no).execute(&mut *tx).await?;
        tx.commit().await?;
    }
    Ok(())
}
