//! An event as a line of JSON.

use serde_json::{Value, json};

use super::subjects::{Subjects, place_on_node};
use crate::report::entries;
use crate::scenario::Setup;
use crate::sim::{Event, JobId, NodeId, Observation, Slot};

/// A field that does not apply is left out.
pub(super) fn line(Observation { at, event }: &Observation, setup: &Setup) -> Value {
    let Subjects { node, supervisor, slot, from, jobs, worker, fault } = Subjects::of(event, setup);
    let node_name = |node: NodeId| setup.cluster.node(node).name.as_str();
    let job_name = |job: &JobId| setup.jobs[job.index()].name.as_str();
    let common = json!({
        "t": at.seconds(),
        "kind": event.kind(),
        "node": node.map(node_name),
        "supervisor": supervisor.filter(|&it| place_on_node(it, setup).is_some()).map(|it| it.0),
        "port": slot.map(Slot::port_number),
        "job": jobs.first().filter(|_| jobs.len() == 1).map(job_name),
        "jobs": (jobs.len() > 1).then(|| Value::from_iter(jobs.iter().map(job_name))),
        "worker": worker.map(|worker| worker.id),
        "attempt": worker.map(|worker| worker.count),
        "from": from.map(node_name),
        "fault": fault,
    });
    entries([common, own_fields(event)]).filter(|(_, value)| !value.is_null()).collect()
}

fn own_fields(event: &Event) -> Value {
    use Event::*;
    match *event {
        FaultStarted { loss: Some((outbound, inbound)), .. } => {
            json!({ "loss_out": outbound, "loss_in": inbound })
        }
        SupervisorExited { cause, .. }
        | WorkerExited { cause, .. }
        | JobMasterExited { cause, .. } => json!({ "cause": cause }),
        WorkerAssigned { from, .. } => json!({ "from_port": from.map(Slot::port_number) }),
        WorkerUnassigned { cause, .. } => json!({ "cause": cause }),
        WorkerStarted { restart, healthy, .. } => {
            json!({ "restart": restart, "healthy": restart.then_some(healthy) })
        }
        WorkerFailed { cause, .. } => json!({ "cause": cause }),
        JobSubmitted { workers, .. } | JobScaled { workers, .. } => json!({ "workers": workers }),
        JobMasterStarted { count, .. } => json!({ "attempt": count }),
        BarrierDone { barrier, result, workers, waited, .. } => {
            json!({ "barrier": barrier, "result": result, "workers": workers, "waited": waited })
        }
        WorkLost { work, .. } => json!({ "work": work }),
        Strike { cause, score, needed, .. } => {
            json!({ "cause": cause, "score": score, "needed": needed })
        }
        _ => Value::Null,
    }
}
