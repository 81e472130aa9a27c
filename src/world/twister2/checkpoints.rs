//! Carries a worker's checkpoint reports to its job master, on connections of their own.

use super::host::JobHost;
use super::process::{Process, Report, Role};
use crate::net::{Call, CallPlan, Progress, Wire};
use crate::sim::{Purpose, Span, Time};
use crate::twister2::protocol::WorkerInfo;

const CHECKPOINT_REPORT: CallPlan = CallPlan { round_trips: 1, timeout: Span::from_secs(100) };

impl JobHost<'_> {
    /// A report replaces one that is still on its way.
    pub(super) fn send_report(&mut self, now: Time, process: &mut Process, version: Span) {
        let Some(info) = process.runner().map(|runner| runner.controller().worker_info()) else {
            return;
        };
        if process.around.link.is_clean() {
            process.report = None;
            return self.deliver_report(info, version);
        }
        let key = self.stage.worker_key(Purpose::Checkpoint, self.worker_ref(info));
        let wire =
            Wire::over(process.around.link.clone(), key.incarnation(now.elapsed().micros() as u64));
        process.report =
            Some(Box::new(Report { call: Call::new(CHECKPOINT_REPORT, now), wire, version }));
    }

    pub(super) fn carry_report(&mut self, now: Time, process: &mut Process) {
        let info = process.runner().map(|runner| runner.controller().worker_info());
        let (Some(report), Some(info)) = (&mut process.report, info) else { return };
        let mut delivered = false;
        report.call.advance(now, &mut report.wire, &mut |_, progress| {
            delivered |= progress == Progress::Delivered
        });
        if delivered {
            self.deliver_report(info, report.version);
        }
        if delivered || report.call.is_over() {
            process.report = None;
        }
    }

    fn deliver_report(&mut self, worker: WorkerInfo, version: Span) {
        let master = self.seat.process.and_then(|id| self.processes[id.index()].as_deref_mut());
        if let Some(Process { role: Role::Master(master), paused_since: None, .. }) = master {
            master.on_checkpoint(worker, version, &mut self.actions);
        }
    }
}
