//! A task that is created inside a business transaction: approving a payout run and starting it commit together.
//!
//! It needs `DATABASE_URL` and `TEMPORAL_ADDRESS`, which `waybill dev` prints.

use waybill::sqlx::{self, PgPool};
use waybill::{
    Batch, Done, Error, Item, Items, Kind, Owner, PgConnection, Processor, Result, Selected, Settings, Source, Waybill,
};

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS payout_runs (id text PRIMARY KEY DEFAULT gen_random_uuid(), version integer DEFAULT 1);
    CREATE TABLE IF NOT EXISTS payout_lines (run text REFERENCES payout_runs, no bigint, account text, cents bigint);
    CREATE TABLE IF NOT EXISTS postings (account text, cents bigint)";

struct Payouts;

impl Processor for Payouts {
    /// An account, and an amount in cents.
    type Item = (String, i64);

    fn kind(&self) -> Kind {
        Kind::new("payouts").reference().batch_size(50)
    }

    async fn fingerprint(&self, db: &mut PgConnection, run: &str) -> Result<String> {
        let sql = "SELECT encode(sha256(convert_to(json_agg(l ORDER BY no)::text, 'UTF8')), 'hex')
                   FROM payout_lines l WHERE run = $1";
        Ok(sqlx::query_scalar(sql).bind(run).fetch_one(db).await?)
    }

    async fn stamp(&self, db: &mut PgConnection, run: &str) -> Result<String> {
        Ok(sqlx::query_scalar("SELECT version::text FROM payout_runs WHERE id = $1").bind(run).fetch_one(db).await?)
    }

    async fn precheck(&self, source: &Source, items: &mut Items<Self::Item>) -> Result<()> {
        let (run, sql) =
            (source.reference()?, "SELECT no, account, cents FROM payout_lines WHERE run = $1 ORDER BY no");
        for (no, account, cents) in
            sqlx::query_as::<_, (i64, String, i64)>(sql).bind(run).fetch_all(source.db()).await?
        {
            let key = format!("{run}/{no}");
            let item =
                if cents > 0 { Item::pass(no, key, (account, cents)) } else { Item::fail(no, key, "nothing to pay") };
            items.push(item).await?;
        }
        Ok(())
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<Self::Item>, _: &mut Batch) -> Result<Done> {
        let (account, cents) = item.data;
        if account.starts_with("closed") {
            return Err(Error::reject("the account is closed"));
        }
        sqlx::query("INSERT INTO postings VALUES ($1, $2)").bind(account).bind(cents).execute(tx).await?;
        Ok(Done::inserted())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let db = PgPool::connect(&std::env::var("DATABASE_URL")?).await?;
    sqlx::raw_sql(TABLES).execute(&db).await?;
    let service = Waybill::new().processor(Payouts).connect(Settings::from_env().migrate()).await?;
    let owner = Owner::new("treasury");

    let mut tx = db.begin().await?;
    let run: String =
        sqlx::query_scalar("INSERT INTO payout_runs DEFAULT VALUES RETURNING id").fetch_one(&mut *tx).await?;
    let lines =
        "INSERT INTO payout_lines VALUES ($1, 1, 'open-1', 1250), ($1, 2, 'closed-2', 900), ($1, 3, 'open-3', 40)";
    sqlx::query(lines).bind(&run).execute(&mut *tx).await?;
    let id = service.create_reference(&mut tx, "payouts", "May's payouts", &run, &owner).await?.task.id;
    tx.commit().await?;

    // A service would keep its worker for as long as it runs.
    service.work(async { drop(service.wait(id, &owner).await) }).await?;
    let task = service.get(id, &owner).await?;
    println!("task {id} is {}: {} paid, {} failed", task.status, task.succeeded, task.failed);
    Ok(())
}
