//! Reads customers from a paged REST service, and sends invoices to one that limits its callers.
//!
//! `SERVICE_URL` names the service. `python/service.py` is one.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde::{Deserialize, Serialize};
use waybill::parts::{FileReader, TableWriter};
use waybill::{
    Batch, Done, Error, Item, Items, Kind, PgConnection, Pipeline, Reader, Result, Selected, Source, Waybill, Writer,
};

#[derive(Clone)]
struct Service {
    client: Client,
    url: String,
}

/// Sorts the answer by what the engine should do next.
async fn send(request: RequestBuilder) -> Result<Response> {
    let answer = request.send().await.map_err(|_| Error::retry("the service does not answer"))?;
    let seconds = answer.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    match answer.status() {
        StatusCode::TOO_MANY_REQUESTS => {
            Err(Error::retry_after(Duration::from_secs(seconds.unwrap_or(10)), "the service is busy"))
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Error::abort("the service refuses the credentials")),
        status if status.is_server_error() => Err(Error::retry(format!("the service answers {status}"))),
        _ => Ok(answer),
    }
}

#[derive(Serialize, Deserialize)]
struct Customer {
    id: i64,
    name: String,
}

impl Reader for Service {
    type Item = Customer;

    async fn read(&self, _: &Source, items: &mut Items<Customer>) -> Result<()> {
        // The ids ascend, so they serve as item numbers, and the last one is the place to go on from.
        let mut after = items.resume().map_or(0, |(id, _)| id);
        loop {
            let answer = send(self.client.get(format!("{}/customers?after={after}", self.url))).await?;
            let page: Vec<Customer> = answer.error_for_status()?.json().await?;
            if page.is_empty() {
                return Ok(());
            }
            for customer in page {
                after = customer.id;
                items.push(Item::pass(after, after.to_string(), customer)).await?;
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Invoice {
    customer: i64,
    cents: i64,
}

impl Writer<Invoice> for Service {
    async fn write(&self, _: &mut PgConnection, items: Vec<Selected<Invoice>>, _: &mut Batch) -> Result<Vec<Done>> {
        let mut results = Vec::new();
        for item in items {
            // A call can repeat after a crash or a retry. The key lets the service see that it is the same one.
            let request = self.client.post(format!("{}/invoices", self.url)).header("Idempotency-Key", item.key);
            let answer = send(request.json(&item.data)).await?;
            results.push(match answer.status().is_success() {
                true => Done::inserted().result("invoice", answer.text().await?),
                false => Done::failed(answer.text().await?),
            });
        }
        Ok(results)
    }
}

fn main() -> anyhow::Result<std::process::ExitCode> {
    // This build of reqwest leaves the choice of TLS to the program.
    #[allow(deprecated, reason = "Waybill uses ring, and a process has one provider")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let service = Service { client: Client::new(), url: std::env::var("SERVICE_URL")? };
    let customers = Pipeline::new(Kind::new("customers").batch_size(100), service.clone())
        .writer(TableWriter::new("customers").upsert(&["id"]));
    let kind = Kind::new("invoices").lanes(2).rate_limit(600, Duration::from_secs(60));
    let invoices =
        Pipeline::new(kind.item_timeout(Duration::from_secs(10)), FileReader::<Invoice>::new()).writer(service);
    Ok(Waybill::new().processor(customers).processor(invoices).main())
}
