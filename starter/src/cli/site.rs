//! The listening that `serve`, `dev` and `worker` share.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::session::Session;
use super::{Exit, show};
use crate::TaskService;
use crate::http::{Tokens, router_until};

pub(super) const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);
/// How long the requests in flight may go on after a signal.
const GRACE: Duration = Duration::from_secs(5);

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
        match Self::at(DEFAULT_ADDRESS).await {
            Err(error) if error.downcast_ref().is_some_and(is_taken) => Self::at((Ipv4Addr::LOCALHOST, 0).into()).await,
            site => site,
        }
    }

    pub fn api(&self, service: &TaskService, tokens: Tokens) -> Router {
        router_until(service.clone(), Arc::new(tokens), self.stopping.clone())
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
        let server = spawn_server(listener, router, stopping.clone());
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

/// Not generic, or the whole HTTP stack would be compiled once for each caller.
fn spawn_server(mut listener: TcpListener, router: Router, stopping: CancellationToken) -> JoinHandle<()> {
    /// How long a connection may take over a request's headers, or wait for its next request. `axum::serve` has no limit.
    const HEADER_TIME: Duration = Duration::from_secs(30);
    tokio::spawn(async move {
        let (connections, mut http) = (TaskTracker::new(), http1::Builder::new());
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME);
        while let Some((stream, _)) = stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
            // Without it a small answer only comes later.
            let _ = stream.set_nodelay(true);
            let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
            let stopping = stopping.clone();
            // A connection that breaks concerns only its client.
            connections.spawn(async move {
                let mut connection = std::pin::pin!(connection);
                if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            });
        }
        drop(listener);
        connections.close();
        connections.wait().await;
    })
}
