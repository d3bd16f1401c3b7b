//! What a Rust import, its receipts and its listeners know of a row.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use waybill::parts::{FileReader, Import};
use waybill::{Done, Error, Event, Kind, PgConnection, Result, Source, Waybill};
use waybill_tests::Rig;

#[derive(Serialize, Deserialize)]
struct Card {
    number: String,
    holder: String,
    limit: i32,
}

struct Cards;

impl Import for Cards {
    type Row = Card;

    fn kind(&self) -> Kind {
        Kind::new("cards")
    }

    fn reader(&self) -> FileReader<Card> {
        FileReader::new().sensitive("number")
    }

    async fn check(&self, card: &Card, _: &Source) -> Result<()> {
        if card.limit < 0 { Err(Error::reject("the limit is negative")) } else { Ok(()) }
    }

    async fn write(&self, _: &mut PgConnection, card: Card, source: &Source) -> Result<Done> {
        let call = sqlx::query("INSERT INTO calls VALUES ($1, $2)").bind(source.item_no()?).bind(source.item_key()?);
        call.execute(source.db()).await?;
        if card.limit == 0 { Err(Error::reject("the bank declines")) } else { Ok(Done::inserted()) }
    }
}

const CARDS: &[u8] = b"Number,Holder,Limit\n4111,Shop A,10\n4222,Shop B,0\n4333,Shop C,-1\n4444,Shop D,lots\n";

#[tokio::test]
async fn a_row_keeps_its_number_and_key_through_retries_and_its_receipt_names_it() {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE calls (no bigint, key text, at serial)").await;
    let service = rig.start(Waybill::new().processor(Cards.into_processor())).await;
    let mut id = service.create_file("cards", "cards.csv", CARDS, &rig.owner).await.unwrap().task.id;
    for _ in 0..2 {
        id = service.retry(rig.ended(&service, id).await.id, &rig.owner).await.unwrap().task.id;
    }
    rig.ended(&service, id).await;
    assert_eq!(rig.rows("SELECT no, key FROM calls ORDER BY at").await, ["2|1:2", "3|1:3", "3|1:3", "3|1:3"]);
    let receipts = "SELECT item_name, display_data FROM waybill.sys_task_detail
                    WHERE task_id = 1 AND stage = 'validating' AND item_no IN (2, 5) ORDER BY item_no";
    assert_eq!(
        rig.rows(receipts).await,
        [r#"Shop A|Number=***, Holder="Shop A", Limit="10""#, r#"Shop D|Number=***, Holder="Shop D", Limit="lots""#]
    );
}

#[tokio::test]
async fn a_listener_gets_each_failed_item_with_what_there_is_of_its_data() {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE calls (no bigint, key text)").await;
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let app = Waybill::new().processor(Cards.into_processor()).listener(move |event: &Event<'_>| {
        if let Event::ItemFailed(item) = event {
            let number = item.data::<Card>().map(|card| card.number);
            log.lock().unwrap().push(format!("{} {} {number:?} {}", item.key, item.stage, item.display.is_some()));
        }
    });
    let service = rig.start(app).await;
    rig.ended(&service, service.create_file("cards", "cards.csv", CARDS, &rig.owner).await.unwrap().task.id).await;
    assert_eq!(
        *heard.lock().unwrap(),
        [r#"1:4 validating Some("4333") true"#, "1:5 validating None true", r#"1:3 processing Some("4222") false"#]
    );
}
