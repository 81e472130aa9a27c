//! What Twister2's real classes did against a real ZooKeeper, step by step.

use std::collections::BTreeMap;

use flapsim::sim::{BarrierKind, ExitCause, Span};
use flapsim::twister2::protocol::{
    Answer, Command, JobEvent, Limits, ListenerCall, LogEntry, Query, WaitResult, WorkerInfo,
    WorkerState,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::lab::{LIMITS, Lab, Pid, Role};

#[derive(Deserialize)]
struct Case {
    name: String,
    mode: String,
    workers: u32,
    max_restarts: u32,
    max_reexecutes: u32,
    steps: Vec<Value>,
}

struct Replay {
    lab: Lab,
    /// The latest process of each id, until its exit has been reported.
    workers: BTreeMap<u32, Pid>,
    lingering: Vec<(u32, Pid)>,
    events_reported: usize,
}

fn info(info: WorkerInfo) -> Value {
    json!([info.id, info.count])
}

fn barrier_name(barrier: BarrierKind) -> &'static str {
    barrier.into()
}

fn result_name(result: WaitResult) -> String {
    match result {
        WaitResult::Answered(result) => <&str>::from(result).to_uppercase(),
        WaitResult::LocalTimeout => "LOCAL_TIMEOUT".into(),
    }
}

fn event(entry: &LogEntry) -> Value {
    let mut fields = match entry.event {
        JobEvent::AllJoined(ref all) => {
            json!({ "type": "AllJoined", "number_of_workers": all.len(), "workers": all.iter().copied().map(info).collect::<Value>() })
        }
        JobEvent::WorkerFailed { id, .. } => json!({ "type": "WorkerFailed", "id": id }),
        JobEvent::WorkerRestarted(worker) => {
            json!({ "type": "WorkerRestarted", "worker": info(worker) })
        }
        JobEvent::JobScaled { change, size } => {
            json!({ "type": "JobScaled", "change": change, "number_of_workers": size })
        }
        JobEvent::JobMasterRestarted { size, master } => {
            json!({ "type": "JobMasterRestarted", "number_of_workers": size, "address": format!("jm{master}") })
        }
        JobEvent::BarrierDone { barrier, result, .. } => {
            json!({ "type": "BarrierDone", "barrier": barrier_name(barrier), "result": result_name(WaitResult::Answered(result)) })
        }
    };
    fields["index"] = json!(entry.index);
    fields
}

/// The real worker never calls `jmFailed`, so the recording has none.
fn call(call: ListenerCall) -> Option<Value> {
    Some(match call {
        ListenerCall::AllJoined(workers) => {
            json!(["all_joined", workers.keys().collect::<Vec<_>>()])
        }
        ListenerCall::Failed(id) => json!(["failed", id]),
        ListenerCall::Restarted(worker) => json!(["restarted", info(worker)]),
        ListenerCall::ScaledUp(workers) => json!(["scaled_up", workers]),
        ListenerCall::ScaledDown(workers) => json!(["scaled_down", workers]),
        ListenerCall::MasterRestarted(master) => json!(["jm_restarted", format!("jm{master}")]),
        ListenerCall::MasterFailed => return None,
    })
}

/// The recording leaves out what is empty or null.
fn without_empty(fields: Value) -> Value {
    let is_empty = |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
    let Value::Object(fields) = fields else { return fields };
    fields.into_iter().filter(|(_, value)| !is_empty(value)).collect()
}

impl Replay {
    /// Returns what the step's call returned, if anything.
    fn perform(&mut self, step: &Value) -> Value {
        let (lab, id) = (&mut self.lab, step["id"].as_u64().unwrap_or_default() as u32);
        let worker = || self.workers[&id];
        let millis = |key: &str| Span::from_millis(step[key].as_i64().unwrap());
        let leave = |lab: &mut Lab, state, cause| {
            lab.tell(worker(), |it, out| it.update_worker_status(state, cause, out))
        };
        match step["op"].as_str().unwrap() {
            "start_master" => _ = lab.start_master(),
            "crash_master" => lab.crash_and_expire(lab.master()),
            "restart_master" => {
                lab.crash_and_expire(lab.master());
                lab.start_master();
            }
            "start_worker" | "restart_worker" => {
                let process =
                    lab.spawn_worker(id, step["restart_count"].as_u64().unwrap_or_default() as u32);
                if step["listeners"] != false {
                    lab.add_listeners(process);
                }
                lab.settle();
                self.workers.insert(id, process);
            }
            "add_listeners" => return json!(lab.add_listeners(worker())),
            "crash_worker" if step["session"] == "lingers" => {
                lab.crash(worker());
                self.lingering.push((id, worker()));
            }
            "crash_worker" => lab.crash_and_expire(worker()),
            "end_old_session" => self
                .lingering
                .extract_if(.., |old| old.0 == id)
                .for_each(|(_, old)| lab.expire(old)),
            "complete" => leave(lab, WorkerState::Completed, ExitCause::Completed),
            "kill_worker" => leave(lab, WorkerState::Killed, ExitCause::Killed),
            "fail_worker" => {
                lab.tell(worker(), |controller, out| controller.fail(ExitCause::Error, out))
            }
            "arrive" => {
                let barrier = if step["barrier"] == "init" {
                    BarrierKind::Init
                } else {
                    BarrierKind::Default
                };
                lab.tell(worker(), |controller, out| {
                    controller.wait_on(barrier, millis("timeout_ms"), false, out)
                });
            }
            "finish_work" => lab.finish_work(worker()),
            "scale" => {
                lab.command(Command::Scale(step["change"].as_i64().unwrap() as i32));
                return json!(std::mem::take(&mut lab.refusals) == 0);
            }
            "advance" => lab.advance(millis("ms")),
            other => panic!("unknown op {other}"),
        }
        Value::Null
    }

    fn tree(&self) -> Value {
        let store = &self.lab.store;
        let ids = |has: &dyn Fn(u32) -> bool| store.ids().filter(|&id| has(id)).collect::<Vec<_>>();
        let persistent = |id: u32| {
            Some((
                id.to_string(),
                store.persistent(id).map(|it| json!([it.state.to_string(), it.info.count]))?,
            ))
        };
        json!({
            "job": store.job().map(|(state, size)| json!([state.to_string(), size])),
            "master": store.master().map(|(state, count)| json!([state.to_string(), format!("jm{count}")])),
            "ended": store.has_ended(),
            "records": store.ids().filter_map(persistent).collect::<Map<_, _>>(),
            "markers": ids(&|id| store.ephemeral(id).is_some()),
            "default": ids(&|id| store.arrival(BarrierKind::Default, id).is_some()),
            "init": ids(&|id| store.arrival(BarrierKind::Init, id).is_some()),
        })
    }

    fn queries(&mut self, worker: Pid) -> Value {
        let mut ask = |query| {
            self.lab.tell(worker, |controller, out| controller.query(query, out));
            match self.lab.processes[worker].answers.pop() {
                Some(Answer::Workers(workers)) => workers.iter().map(|worker| worker.id).collect(),
                Some(Answer::Number(number)) => json!(number),
                other => panic!("{query:?} was answered with {other:?}"),
            }
        };
        json!({ "current": ask(Query::CurrentWorkers), "joined": ask(Query::JoinedWorkers), "number_current": ask(Query::NumberOfCurrentWorkers) })
    }

    fn worker(&mut self, worker: Pid) -> Value {
        let process = &mut self.lab.processes[worker];
        let results: Value = process
            .results
            .drain(..)
            .map(|(barrier, result)| json!([barrier_name(barrier), result_name(result)]))
            .collect();
        if let Some(exit) = process.exit {
            return without_empty(
                json!({ "how": exit.wrote.map_or("CRASHED".into(), |state| state.to_string()), "results": results }),
            );
        }
        let mut fields = json!({ "results": results, "calls": process.calls.drain(..).filter_map(call).collect::<Value>() });
        if let Role::Managed(runner) = &process.role {
            (fields["status"], fields["executions"]) =
                (json!(runner.status().to_string()), json!(runner.executions()));
        }
        let (controller, _) = process.controller().unwrap();
        (fields["n"], fields["waiting"]) = (
            json!(controller.number_of_workers()),
            json!(controller.waiting_at().map(barrier_name)),
        );
        let mut fields = without_empty(fields);
        if !controller.is_restarted() {
            fields["all_workers"] = json!(
                controller.all_joined().then(|| controller
                    .clone_workers()
                    .into_iter()
                    .map(info)
                    .collect::<Value>())
            );
        }
        fields
    }

    fn observe(&mut self, returned: Value) -> Value {
        let log = self.lab.store.log();
        let events: Value = log[std::mem::replace(&mut self.events_reported, log.len())..]
            .iter()
            .map(|entry| event(entry))
            .collect();
        let (mut workers, mut exits, mut queries) = (Map::new(), Map::new(), Value::Null);
        for (id, worker) in self.workers.clone() {
            if self.lab.processes[worker].exit.is_some() {
                self.workers.remove(&id);
                exits.insert(id.to_string(), self.worker(worker));
            } else {
                workers.insert(id.to_string(), self.worker(worker));
                let earlier = std::mem::replace(&mut queries, self.queries(worker));
                assert!(
                    earlier.is_null() || earlier == queries,
                    "workers disagree: {earlier} and {queries}"
                );
            }
        }
        without_empty(
            json!({ "events": events, "tree": self.tree(), "workers": workers, "exits": exits, "queries": queries, "returned": returned }),
        )
    }
}

fn replay_all(loses_replies: bool) {
    for case in crate::cases::<Case>("twister2/protocol.jsonl") {
        let mut lab = if case.mode == "managed" {
            Lab::managed(case.workers)
        } else {
            Lab::manual(case.workers)
        };
        lab.limits = Limits {
            max_restarts: Some(case.max_restarts),
            max_reexecutes: Some(case.max_reexecutes),
            ..LIMITS
        };
        lab.loses_replies = loses_replies;
        let mut replay =
            Replay { lab, workers: BTreeMap::new(), lingering: Vec::new(), events_reported: 0 };
        for (number, step) in case.steps.iter().enumerate() {
            let returned = replay.perform(step);
            let (ours, recorded) = (replay.observe(returned), &step["expect"]);
            assert!(
                ours == *recorded,
                "case {}, step {number} ({}):\n    ours {ours}\nrecorded {recorded}",
                case.name,
                step["op"]
            );
        }
    }
}

#[test]
fn every_step_of_the_protocol_recordings_matches() {
    replay_all(false);
}

#[test]
fn the_recordings_still_match_when_every_request_is_sent_twice() {
    replay_all(true);
}
