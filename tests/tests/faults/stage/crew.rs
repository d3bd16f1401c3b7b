//! Worker processes, each behind its own relay to PostgreSQL.

use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use waybill_tests::{Rig, until, within};

use super::wire::Wire;
use super::{Bucket, Caught, Imports, Point};

/// It is killed on drop.
pub struct WorkerProcess {
    number: usize,
    child: Child,
    _lifeline: Option<ChildStdin>,
    _relay: AbortOnDropHandle<()>,
}

impl WorkerProcess {
    pub fn id(&self) -> u32 {
        self.child.id().expect("the worker has ended")
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
    }

    /// Shuts it down gracefully, so that whatever it could still write is written.
    pub async fn stop(mut self) {
        self.signal(Signal::SIGTERM);
        assert!(self.exit().await.success());
    }

    pub async fn exit(&mut self) -> ExitStatus {
        within("a worker to exit", self.child.wait()).await.unwrap()
    }
}

#[derive(Default)]
pub struct Crew {
    pub workers: Vec<WorkerProcess>,
    bucket: Option<Bucket>,
    wire: Wire,
}

impl Crew {
    /// Workers whose store is this bucket, and not the rig's folder.
    pub fn storing_in(bucket: &Bucket) -> Self {
        Self { bucket: Some(bucket.clone()), ..Self::default() }
    }

    /// An empty crew with the same store and traps, whose workers can join this one.
    pub fn recruits(&self) -> Self {
        Self { workers: Vec::new(), bucket: self.bucket.clone(), wire: self.wire.clone() }
    }

    /// Starts workers until there are so many. Their logs show with `WAYBILL_LOG`.
    pub async fn fill(&mut self, rig: &Rig, size: usize) {
        while self.workers.len() < size {
            self.hire(rig, rig.command(&["worker"])).await;
        }
    }

    /// Starts a worker, and waits until it has reported to the ledger.
    pub async fn hire(&mut self, rig: &Rig, mut command: Command) {
        static HIRED: AtomicUsize = AtomicUsize::new(1);
        let known = rig.row("SELECT coalesce(array_agg(id), '{}') FROM waybill.sys_worker").await;
        let number = HIRED.fetch_add(1, Ordering::Relaxed);
        let (url, _relay) = self.wire.relay(number, &rig.database_url).await;
        command
            .env("DATABASE_URL", url.as_str())
            .env("WAYBILL_LOG", std::env::var("WAYBILL_LOG").unwrap_or("off".into()));
        if let Some(bucket) = &self.bucket {
            command.env("WAYBILL_STORE", Bucket::URL).envs(bucket.options());
        }
        // A process group with a stopped member gets SIGHUP when it is orphaned, so a frozen worker must be alone in
        // its group. Ctrl-C then misses it, and it leaves when its input closes instead.
        command.process_group(0).env("ENDS_WITH_STDIN", "1").stdin(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        self.workers.push(WorkerProcess { number, _lifeline: child.stdin.take(), child, _relay });
        until("a worker to start", async || {
            self.assert_alive();
            rig.count(&format!("waybill.sys_worker WHERE id <> ALL ('{known}')")).await > 0
        })
        .await;
    }

    /// Imports a file, with a new worker if there is none, and catches the worker at this point.
    pub async fn catch(&mut self, imports: &Imports, lines: u32, point: Point) -> Caught {
        let caught = self.trap(point);
        imports.submit(lines).await;
        self.fill(&imports.rig, 1).await;
        caught.await
    }

    /// Catches the next connection that comes to this point, from now on.
    pub fn trap(&self, point: Point) -> impl Future<Output = Caught> + use<> {
        let caught = self.wire.trap(point);
        async move { within(&format!("a worker to reach {point:?}"), caught).await.unwrap() }
    }

    /// Catches every connection at every point, from now on.
    pub fn watch(&self) -> mpsc::UnboundedReceiver<Caught> {
        self.wire.watch()
    }

    /// Takes the worker of this connection out of the crew, unless that has been done.
    pub fn take(&mut self, caught: &Caught) -> Option<WorkerProcess> {
        let place = self.workers.iter().position(|worker| worker.number == caught.worker)?;
        Some(self.workers.remove(place))
    }

    /// No fault of a server may end a worker.
    pub fn assert_alive(&mut self) {
        for worker in &mut self.workers {
            assert_eq!(worker.child.try_wait().unwrap(), None, "worker {} has exited by itself", worker.number);
        }
    }
}
