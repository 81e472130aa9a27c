//! While its supervisor is down, a Storm worker sends its heartbeats straight to Nimbus.

use super::Output;
use crate::net::{Cadence, Link, Progress, Repeater};
use crate::sim::{Purpose, Time, WorkerRef};
use crate::storm::Env;

#[derive(Debug, Default)]
pub(super) struct DirectHeartbeats(Vec<(WorkerRef, Repeater)>);

impl DirectHeartbeats {
    /// From now on exactly these workers send them. Each heartbeat first tries the supervisor.
    pub fn set_senders(
        &mut self,
        env: Env<'_>,
        workers: &[WorkerRef],
        link: &Link,
        out: &mut Vec<Output>,
    ) {
        if self.0.iter().map(|(worker, _)| worker).eq(workers) {
            return;
        }
        self.flush(env.now, out);
        self.0.retain(|(worker, _)| workers.contains(worker));
        let (run, timing) = (env.run, &env.run.setup.timing);
        let pause = timing.worker_heartbeat + timing.refusal_time();
        for (place, &worker) in workers.iter().enumerate() {
            if self.0.get(place).is_none_or(|(sender, _)| *sender != worker) {
                let key = run.worker_key(Purpose::DirectHeartbeat, worker);
                let wire =
                    run.wire(link.clone(), key.incarnation(env.now.elapsed().micros() as u64));
                let mut calls =
                    Repeater::new(run.nimbus_call(2), Cadence::Pause(pause), wire, run.shortcuts);
                calls.restart(env.now + pause);
                self.0.insert(place, (worker, calls));
            }
        }
    }

    pub fn set_link(&mut self, now: Time, link: &Link, out: &mut Vec<Output>) {
        self.flush(now, out);
        self.0.iter_mut().for_each(|(_, calls)| calls.set_link(link.clone()));
    }

    /// Runs the calls up to `now`, and outputs each worker's last that reached Nimbus.
    pub fn flush(&mut self, now: Time, out: &mut Vec<Output>) {
        for (worker, calls) in &mut self.0 {
            let mut last = None;
            calls.advance(now, &mut |at, progress| {
                last = (progress == Progress::Delivered).then_some(at).or(last)
            });
            out.extend(last.map(|at| Output::DirectHeartbeat { worker: *worker, at }));
        }
    }
}
