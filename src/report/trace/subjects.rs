//! Who and what an event is about.

use std::slice;

use crate::scenario::{Setup, Target};
use crate::sim::{Event, JobId, NodeId, Slot, SupervisorId, WorkerRef};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Subjects<'a> {
    pub node: Option<NodeId>,
    pub supervisor: Option<SupervisorId>,
    pub slot: Option<Slot>,
    /// The node that a worker is moved from.
    pub from: Option<NodeId>,
    /// More than one only for a fault on several jobs.
    pub jobs: &'a [JobId],
    pub worker: Option<WorkerRef>,
    pub fault: Option<u32>,
}

impl<'a> Subjects<'a> {
    pub fn of(event: &'a Event, setup: &'a Setup) -> Self {
        use Event::*;
        let nobody = Self::default();
        let on = |&supervisor: &SupervisorId, port: Option<u8>| Self {
            node: Some(setup.cluster.host_of(supervisor)),
            supervisor: Some(supervisor),
            slot: port.map(|port| Slot { supervisor, port }),
            ..nobody
        };
        let in_slot = |worker: &'a WorkerRef, slot: &Slot| Self {
            jobs: slice::from_ref(&worker.job),
            worker: Some(*worker),
            ..on(&slot.supervisor, Some(slot.port))
        };
        match event {
            &(FaultStarted { fault, node, .. }
            | FaultEnded { fault, node }
            | LinkDown { fault, node }
            | LinkUp { fault, node }) => {
                let target = &setup.faults[fault as usize].target;
                let jobs = if let Target::Jobs(jobs) = target { &jobs[..] } else { &[] };
                Self { node, jobs, fault: Some(fault), ..nobody }
            }
            NodeAdded { node } | NodeRemoved { node } => Self { node: Some(*node), ..nobody },
            SupervisorDisconnected { supervisor }
            | SupervisorAbsent { supervisor }
            | SupervisorPresent { supervisor }
            | SupervisorExited { supervisor, .. }
            | SupervisorStarted { supervisor }
            | AssignmentSendFailed { supervisor } => on(supervisor, None),
            Strike { supervisor, port, .. }
            | Banned { supervisor, port }
            | Resumed { supervisor, port }
            | Released { supervisor, port } => on(supervisor, *port),
            WorkerAssigned { worker, slot, from } => Self {
                from: from.map(|from| setup.cluster.host_of(from.supervisor)),
                ..in_slot(worker, slot)
            },
            WorkerUnassigned { worker, slot, .. }
            | LaunchFailed { worker, slot }
            | WorkerStarted { worker, slot, .. }
            | WorkerExited { worker, slot, .. }
            | WorkerFailed { worker, slot, .. } => in_slot(worker, slot),
            JobSubmitted { job, .. }
            | JobScaled { job, .. }
            | JobThroughput { job, .. }
            | JobWhole { job }
            | JobDisrupted { job }
            | JobCompleted { job }
            | JobKilled { job }
            | JobFailed { job }
            | JobMasterStarted { job, .. }
            | JobMasterExited { job, .. }
            | BarrierDone { job, .. }
            | WorkLost { job, .. } => Self { jobs: slice::from_ref(job), ..nobody },
            NimbusStopped | NimbusStarted => nobody,
        }
    }
}

/// A supervisor's place among those of its node, from 1; `None` if it is the only one.
pub(super) fn place_on_node(supervisor: SupervisorId, setup: &Setup) -> Option<usize> {
    let node = setup.cluster.host_of(supervisor);
    let place = setup.cluster.supervisors_on(node).take_while(|&other| other <= supervisor).count();
    (setup.cluster.node(node).supervisors > 1).then_some(place)
}
