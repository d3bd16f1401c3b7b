//! Hands each connection that comes to a point to the plot that waits for it there, and lets the others go on.

use std::cell::RefCell;
use std::collections::HashMap;

use futures::{FutureExt, StreamExt};
use tokio::sync::oneshot;

use super::Harness;
use super::deck::Workload;
use super::sheet::Sheet;
use crate::stage::{Caught, Point};

/// A connection that stands still, while its task is unfinished.
pub struct Prey {
    pub caught: Caught,
    /// How often PostgreSQL had stopped or started when it was caught.
    epoch: u32,
}

struct Trap {
    sheet: Sheet,
    point: Point,
    passes: u32,
    catcher: oneshot::Sender<Prey>,
}

#[derive(Clone)]
struct Visitor {
    id: i64,
    created_by: String,
    link: Option<String>,
    kind: String,
}

#[derive(Default)]
pub struct Traps {
    set: RefCell<Vec<Trap>>,
    /// Spares the database a question at every point.
    known: RefCell<HashMap<i64, Visitor>>,
}

impl Traps {
    pub fn set(&self, sheet: Sheet, point: Point, passes: u32) -> oneshot::Receiver<Prey> {
        let (catcher, prey) = oneshot::channel();
        self.set.borrow_mut().push(Trap { sheet, point, passes, catcher });
        prey
    }

    pub fn clear(&self, sheet: Sheet) {
        self.set.borrow_mut().retain(|trap| trap.sheet.plot != sheet.plot);
    }
}

impl Trap {
    fn awaits(&self, point: Point, visitor: &Visitor) -> bool {
        let is_the_work = match self.sheet.workload {
            Workload::Undo | Workload::Retry => visitor.link.is_some(),
            // An export's receipt is a part of its ending.
            _ => point != Point::Gate || visitor.kind != "report",
        };
        self.point == point && is_the_work && self.sheet.owner() == visitor.created_by
    }
}

impl Harness {
    pub(super) async fn tend_traps(&self) {
        let mut arrivals = self.crew.borrow().watch();
        let arrivals = futures::stream::poll_fn(|context| arrivals.poll_recv(context));
        let meet = |caught| self.meet(Prey { caught, epoch: self.epoch.get() }).map(|_| ());
        arrivals.for_each_concurrent(None, meet).await;
    }

    /// Whether the connection has outlived what other plots did to its worker and to PostgreSQL.
    pub(super) fn is_alive(&self, prey: &Prey) -> bool {
        prey.caught.is_held() && prey.epoch == self.epoch.get() && prey.epoch.is_multiple_of(2)
    }

    async fn meet(&self, mut prey: Prey) -> Option<()> {
        let (point, traps) = (prey.caught.point, &self.traps);
        let known = traps.known.borrow().get(&prey.caught.task).cloned();
        let is_awaited = |trap: &Trap| known.as_ref().map_or(trap.point == point, |known| trap.awaits(point, known));
        traps.set.borrow().iter().position(is_awaited)?;

        let sql = "SELECT id, created_by, link, kind FROM waybill.sys_task
                   WHERE finished_at IS NULL AND (id = $1 OR (created_by = 'plot-' || $2 AND kind = 'report'))";
        let query = sqlx::query_as(sql).bind(prey.caught.task).bind(prey.caught.record.split(',').next());
        let (id, created_by, link, kind) = query.fetch_one(&self.rig.db).await.ok()?;
        let visitor = Visitor { id, created_by, link, kind };
        traps.known.borrow_mut().insert(visitor.id, visitor.clone());
        prey.caught.task = visitor.id;
        self.is_alive(&prey).then_some(())?;

        let mut set = traps.set.borrow_mut();
        let ready = set.iter().position(|trap| trap.awaits(point, &visitor) && trap.passes == 0);
        for trap in set.iter_mut().filter(|trap| trap.awaits(point, &visitor)) {
            trap.passes = trap.passes.saturating_sub(1);
        }
        set.remove(ready?).catcher.send(prey).ok()
    }
}
