//! An event as a line of JSON.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::subjects::{Subjects, place_on_node};
use crate::scenario::Setup;
use crate::sim::{Event, JobId, NodeId, Observation, Slot};

/// Serialises as a map without the fields that do not apply. A trace has millions, so no `Value`
/// is built for the fields that all events share.
pub(super) struct Line<'a>(pub &'a Observation, pub &'a Setup);

impl Serialize for Line<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(Observation { at, event }, setup) = *self;
        let Subjects { node, supervisor, slot, from, jobs, worker, fault } =
            Subjects::of(event, setup);
        let node_name = |node: NodeId| setup.cluster.node(node).name.as_str();
        let job_name = |job: &JobId| setup.jobs[job.index()].name.as_str();
        let supervisor = supervisor.filter(|&it| place_on_node(it, setup).is_some());
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("t", &at.seconds())?;
        map.serialize_entry("kind", event.kind())?;
        optional(&mut map, "node", node.map(node_name))?;
        optional(&mut map, "supervisor", supervisor.map(|it| it.0))?;
        optional(&mut map, "port", slot.map(Slot::port_number))?;
        match jobs {
            [] => {}
            [job] => map.serialize_entry("job", job_name(job))?,
            _ => map.serialize_entry("jobs", &Vec::from_iter(jobs.iter().map(job_name)))?,
        }
        optional(&mut map, "worker", worker.map(|worker| worker.id))?;
        optional(&mut map, "attempt", worker.map(|worker| worker.count))?;
        optional(&mut map, "from", from.map(node_name))?;
        optional(&mut map, "fault", fault)?;
        for (key, value) in own_fields(event).as_object().into_iter().flatten() {
            optional(&mut map, key, Some(value).filter(|value| !value.is_null()))?;
        }
        map.end()
    }
}

fn optional<M: SerializeMap>(
    map: &mut M,
    key: &str,
    value: Option<impl Serialize>,
) -> Result<(), M::Error> {
    value.map_or(Ok(()), |value| map.serialize_entry(key, &value))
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
        JobThroughput { share, all_run, .. } => json!({ "share": share, "all_run": all_run }),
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
