//! A real ZooKeeper's answers and watch events, step by step.

use flapsim::zookeeper::{CreateMode, Op, OpResult, PathId, SessionId, Stat, Tree, TreeError};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Case {
    seed: u64,
    steps: Vec<Value>,
}

/// The recording numbers its three seats; each new session in a seat gets an id of its own.
const SEATS: u32 = 3;

struct Server {
    tree: Tree<String>,
    sessions: [SessionId; SEATS as usize],
}

fn stat(stat: Stat) -> Value {
    let owner = stat.owner.map(|session| session.0 % SEATS);
    json!({ "version": stat.version, "cversion": stat.child_version, "num_children": stat.children, "owner": owner })
}

fn error(error: TreeError) -> Value {
    json!({ "err": format!("{error:?}").to_uppercase() })
}

impl Server {
    fn path(&mut self, step: &Value) -> PathId {
        let names = step["path"].as_str().unwrap().split('/').filter(|name| !name.is_empty());
        names.fold(PathId::ROOT, |parent, name| self.tree.child(parent, name.into()))
    }

    fn op(&mut self, step: &Value) -> Op<String> {
        let (path, body) = (self.path(step), step["data"].as_str().unwrap_or_default().to_owned());
        let version = step["version"].as_u64().map(|version| version as u32);
        let has = |word| step["mode"].as_str().unwrap().contains(word);
        match step["op"].as_str().unwrap() {
            "create" => Op::Create {
                path,
                body,
                mode: CreateMode { ephemeral: has("ephemeral"), sequential: has("sequential") },
            },
            "delete" => Op::Delete { path, version },
            "set_data" => Op::SetData { path, body, version },
            "check" => Op::Check { path, version },
            other => panic!("unknown op {other}"),
        }
    }

    fn result(&self, result: OpResult) -> Value {
        match result {
            OpResult::Created(path) => json!({ "path": self.tree.text(path) }),
            OpResult::Set(after) => json!({ "stat": stat(after) }),
            OpResult::Done => json!({}),
        }
    }

    fn answer(&mut self, step: &Value) -> Result<Value, Value> {
        let seat = step["s"].as_u64().unwrap() as usize;
        let session = self.sessions[seat];
        let watcher = (step["watch"] == true).then_some(session);
        Ok(match step["op"].as_str().unwrap() {
            "close" => {
                self.tree.close(session);
                self.sessions[seat].0 += SEATS;
                json!({})
            }
            "multi" => {
                let ops: Vec<_> =
                    step["ops"].as_array().unwrap().iter().map(|op| self.op(op)).collect();
                let results = self.tree.multi(session, ops).map_err(
                    |(index, why)| json!({ "err": error(why)["err"], "failed_index": index }),
                )?;
                json!({ "results": results.into_iter().map(|result| self.result(result)).collect::<Vec<_>>() })
            }
            "exists" => {
                let path = self.path(step);
                json!({ "stat": self.tree.exists(path, watcher).map(stat) })
            }
            "get_data" => {
                let path = self.path(step);
                let (data, found) = self.tree.get_data(path, watcher).map_err(error)?;
                json!({ "data": data, "stat": stat(found) })
            }
            "get_children" => {
                let path = self.path(step);
                let found = self.tree.get_children(path, watcher).map_err(error)?;
                let names: Vec<_> = self
                    .tree
                    .children(path)
                    .map(|child| self.tree.name(child).to_string())
                    .collect();
                json!({ "children": names, "stat": stat(found) })
            }
            _ => {
                let op = self.op(step);
                let result = self.tree.apply(session, op).map_err(error)?;
                self.result(result)
            }
        })
    }

    fn events(&mut self) -> Value {
        let mut fired: Vec<_> = self.tree.take_fired().collect();
        fired.sort_by_key(|event| event.session.0 % SEATS);
        let events = fired.iter().map(|it| {
            json!([it.session.0 % SEATS, format!("{:?}", it.kind), self.tree.text(it.path)])
        });
        if fired.is_empty() { Value::Null } else { events.collect() }
    }
}

#[test]
fn every_step_of_the_znode_recordings_matches() {
    for case in crate::cases::<Case>("zookeeper/znodes.jsonl") {
        let mut server =
            Server { tree: Tree::new(String::new()), sessions: [0, 1, 2].map(SessionId) };
        for (number, step) in case.steps.iter().enumerate() {
            let mut ours =
                server.answer(step).map_or_else(|failure| failure, |ok| json!({ "ok": ok }));
            ours["events"] = server.events();
            for key in ["ok", "err", "failed_index", "events"] {
                assert_eq!(
                    ours[key], step[key],
                    "case of seed {}, step {number}, `{key}`: {step}",
                    case.seed
                );
            }
        }
    }
}
