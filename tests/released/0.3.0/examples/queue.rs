//! Publishes a file's rows to a NATS JetStream queue, and drains that queue into a table.
//!
//! `NATS_URL` names a server that runs with `--jetstream`.

use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{Config, RawMessageErrorKind, Stream};
use async_nats::jetstream::{self, Context};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use waybill::parts::{FileReader, TableWriter};
use waybill::{
    Batch, Done, Error, Item, Items, Kind, PgConnection, Pipeline, Reader, Result, Selected, Source, Summary, Waybill,
    Writer, sqlx,
};

const SUBJECT: &str = "readings";

#[derive(Serialize, Deserialize)]
struct Reading {
    meter: String,
    value: f64,
}

/// With its message's place in the stream, which the table has as its key.
#[derive(Serialize, Deserialize)]
struct Received {
    sequence: i64,
    meter: String,
    value: f64,
}

#[derive(Default)]
struct Queue(OnceCell<(Context, Stream)>);

fn down(cause: impl std::fmt::Display) -> Error {
    Error::retry(format!("NATS is not available: {cause}"))
}

impl Queue {
    async fn open(&self) -> Result<&(Context, Stream)> {
        let connect = async || {
            let context = jetstream::new(async_nats::connect(std::env::var("NATS_URL")?).await.map_err(down)?);
            let config = Config { name: SUBJECT.into(), subjects: vec![SUBJECT.into()], ..Config::default() };
            let stream = context.get_or_create_stream(config).await.map_err(down)?;
            Ok((context, stream))
        };
        self.0.get_or_try_init(connect).await
    }
}

impl Writer<Reading> for Queue {
    async fn write(&self, _: &mut PgConnection, items: Vec<Selected<Reading>>, _: &mut Batch) -> Result<Vec<Done>> {
        let ((context, _), mut results) = (self.open().await?, Vec::new());
        for item in items {
            // JetStream drops a message whose id it has seen within the stream's duplicate window.
            let message = PublishMessage::build().message_id(item.key).payload(serde_json::to_vec(&item.data)?.into());
            let ack = context.send_publish(SUBJECT, message).await.map_err(down)?.await.map_err(down)?;
            results.push(Done::inserted().result("message", ack.sequence.to_string()));
        }
        Ok(results)
    }
}

impl Reader for Queue {
    type Item = Received;

    /// Reads what the queue holds now, and takes nothing out of it.
    async fn read(&self, _: &Source, items: &mut Items<Received>) -> Result<()> {
        let (_, stream) = self.open().await?;
        let state = stream.get_info().await.map_err(down)?.state;
        let stored = items.resume().map_or(0, |(sequence, _)| sequence.unsigned_abs());
        for sequence in state.first_sequence.max(stored + 1)..=state.last_sequence {
            let message = match stream.get_raw_message(sequence).await {
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => continue,
                message => message.map_err(down)?,
            };
            let (sequence, key) = (i64::try_from(sequence)?, sequence.to_string());
            let item = match serde_json::from_slice(&message.payload) {
                Ok(Reading { meter, value }) => Item::pass(sequence, key, Received { sequence, meter, value }),
                Err(_) => Item::fail(sequence, key, "the message is no reading"),
            };
            items.push(item).await?;
        }
        Ok(())
    }

    /// Deletes the messages whose rows have committed. Those that failed stay, for a retry.
    async fn summarize(&self, summary: &mut Summary) -> Result<()> {
        let ((_, stream), source) = (self.open().await?, summary.source());
        let sql = "SELECT item_no FROM waybill.sys_task_detail WHERE task_id = $1 AND outcome IS NOT NULL";
        let mut written = sqlx::query_scalar::<_, i64>(sql).bind(source.task_id()).fetch(source.db());
        while let Some(sequence) = written.try_next().await? {
            // A summary can run twice, and then finds the message gone.
            match stream.get_raw_message(sequence.unsigned_abs()).await {
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => {}
                _ => drop(stream.delete_message(sequence.unsigned_abs()).await.map_err(down)?),
            }
        }
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    let publish =
        Pipeline::new(Kind::new("publish").batch_size(50), FileReader::<Reading>::new()).writer(Queue::default());
    // Two drains at once may read the same message, and the key keeps its row from being written twice.
    let drain = Pipeline::new(Kind::new("drain").batch_size(100), Queue::default())
        .writer(TableWriter::new("readings").skip_existing(&["sequence"]));
    Waybill::new().processor(publish).processor(drain).main()
}
