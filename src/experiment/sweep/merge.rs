//! Joins the shards of one sweep.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::journal::{Cursor, Header, journals_in};
use super::{Journal, Mismatch, Plan, Shard, SweepError, VERSION};

/// How many missing shards a message names.
const NAMED: usize = 20;

/// Every shard of one sweep: each once, and each finished.
pub struct Shards {
    plan: Plan,
    /// A cursor at the first point of each shard, in the shards' order.
    cursors: Vec<Cursor>,
}

impl Shards {
    /// Finds the shards in some folders, each of which may hold several.
    pub fn find(folders: &[PathBuf]) -> Result<Self, SweepError> {
        let refuse = |why: String| Err(SweepError::Refused(why));
        let mut paths = Vec::new();
        for folder in folders {
            let found = journals_in(folder)?;
            if found.is_empty() {
                return Err(SweepError::NoShard(folder.clone()));
            }
            paths.extend(found);
        }
        let Some(first) = paths.first() else {
            return refuse("name the shards' folders".to_owned());
        };
        let Header { plan, shard: Shard { of, .. }, .. } = open(first)?.0;

        // Only the model that began a sweep can finish it.
        let with = plan.other_model().map_or(String::new(), |model| {
            format!(" with flapsim {}, as the sweep is of model version {model}", plan.version)
        });

        let mut cursors = BTreeMap::<usize, Cursor>::new();
        for path in &paths {
            let (Header { plan: own_plan, shard, .. }, cursor) = open(path)?;
            if own_plan.model_version != plan.model_version {
                return refuse(format!(
                    "{} is of model version {} and {} of version {}, so their figures do not compare; run every shard with one release of flapsim",
                    first.display(),
                    plan.model_version,
                    path.display(),
                    own_plan.model_version
                ));
            }
            let difference =
                plan.difference(&own_plan).or((shard.of != of).then_some(Mismatch::ShardCount));
            if let Some(mismatch) = difference {
                let paths = [first.clone(), path.clone()];
                return Err(SweepError::MismatchedShards { paths, mismatch });
            }
            let this = path.display();
            let mut missing = shard.points(&plan);
            let mut end = cursor.clone();
            end.pass(&mut missing)?;
            if missing.len() > 0 {
                let lacks = missing.len() - end.salvage(missing)?.len();
                let all = shard.points(&plan).len();
                return refuse(format!(
                    "shard {shard} is unfinished or damaged: {this} lacks {lacks} of its {all} points; run it again{with}, and it will resume"
                ));
            }
            if let Some(other) = cursors.insert(shard.number, cursor) {
                return refuse(format!(
                    "shard {shard} is repeated, in {} and {this}; name each once",
                    other.path.display()
                ));
            }
        }
        let missing = (1..=of).filter(|number| !cursors.contains_key(number));
        let named = missing.take(NAMED).map(|number| Shard { number, of }).join(", ");
        match of - cursors.len() {
            0 => Ok(Self { plan, cursors: cursors.into_values().collect() }),
            1 => refuse(format!("shard {named} is missing; run it{with}, or name its folder")),
            count => {
                let more = if count > NAMED { ", ..." } else { "" };
                refuse(format!(
                    "{count} shards are missing ({named}{more}); run them{with}, or name their folders"
                ))
            }
        }
    }

    /// The sweep that the shards are parts of.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Writes the journal that the sweep would have left in `folder` without shards.
    pub fn merge(mut self, folder: &Path) -> Result<Journal, SweepError> {
        let plan = Plan { version: VERSION.to_owned(), ..self.plan.clone() };
        let mut journal = Journal::open(folder, &plan, Shard::WHOLE)?;
        let (shards, mut missing) = (self.cursors.len(), journal.missing().peekable());
        for point in Shard::WHOLE.points(&self.plan) {
            let record = self.cursors[point % shards].expect(point)?;
            if missing.next_if_eq(&point).is_some() {
                journal.append(&record)?;
            }
        }
        Ok(journal)
    }
}

fn open(path: &Path) -> Result<(Header, Cursor), SweepError> {
    Cursor::open(path)?.ok_or_else(|| {
        SweepError::Refused(format!("{} is unfinished; run its shard again", path.display()))
    })
}
