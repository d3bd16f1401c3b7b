//! `waybill serve`, and the listening that `dev` and `worker` share with it.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::ListenerExt;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::args::Listen;
use super::operate::report_templates;
use super::session::Session;
use super::{Exit, show, stop_signal};
use crate::TaskService;
use crate::http::{Tokens, router_until};

const DEFAULT_PORT: u16 = 8080;
/// How long the requests in flight may go on after a signal.
const GRACE: Duration = Duration::from_secs(5);

pub(super) async fn serve(session: &mut Session, Listen { listen }: Listen) -> Exit {
    let mut signal = std::pin::pin!(stop_signal()?);
    let site = Site::at(listen.unwrap_or(loopback(DEFAULT_PORT))).await?;
    let service = tokio::select! {
        service = session.lasting_service(false) => service?,
        () = &mut signal => return Ok(0),
    };
    report_templates(&service).await;
    let router = site.api(&service, Tokens::from_env(&service, None)?);
    site.announce(session)?;
    site.run(router, session.is_embedded.then_some(&service), signal).await
}

/// An address that is bound, so that a taken one is refused before any server starts.
pub(super) struct Site {
    listener: TcpListener,
    pub url: String,
    stopping: CancellationToken,
}

impl Site {
    pub async fn at(address: SocketAddr) -> Result<Self> {
        let refusal = || format!("cannot listen on {address}; choose another address with --listen");
        let listener = TcpListener::bind(address).await.with_context(refusal)?;
        Ok(Self { url: format!("http://{}", listener.local_addr()?), listener, stopping: CancellationToken::new() })
    }

    /// The default port, or a free one if that is taken.
    pub async fn anywhere() -> Result<Self> {
        let is_taken = |error: &std::io::Error| error.kind() == ErrorKind::AddrInUse;
        match Self::at(loopback(DEFAULT_PORT)).await {
            Err(error) if error.downcast_ref().is_some_and(is_taken) => Self::at(loopback(0)).await,
            site => site,
        }
    }

    pub fn api(&self, service: &TaskService, tokens: Tokens) -> Router {
        router_until(service.clone(), tokens, self.stopping.clone())
    }

    pub fn announce(&self, session: &Session) -> std::io::Result<()> {
        match session.json {
            true => show::json(&json!({ "url": self.url })),
            false => show::line(format_args!("Listening on {}", self.url)),
        }
    }

    /// Serves, and works for `worker`, until the signal or the worker's failure.
    pub async fn run(self, router: Router, worker: Option<&TaskService>, signal: impl Future<Output = ()>) -> Exit {
        let Self { listener, stopping, .. } = self;
        // Without it a small answer only comes later.
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let server = axum::serve(listener, router).with_graceful_shutdown(stopping.clone().cancelled_owned());
        let server = tokio::spawn(server.into_future());
        let stopped = async {
            signal.await;
            stopping.cancel();
        };
        match worker {
            Some(service) => service.work(stopped).await?,
            None => stopped.await,
        }
        // A request that is cut off has made either a whole task or none.
        let _ = tokio::time::timeout(GRACE, server).await;
        Ok(0)
    }
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}
