//! A listing of everything in ZooKeeper.

use super::engine::World;
use crate::sim::SupervisorId;
use crate::twister2::protocol::Body;
use crate::zookeeper::{PathId, Tree};

/// One znode of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Znode {
    /// Its full path.
    pub path: String,
    /// Whether it goes with its owner's session.
    pub ephemeral: bool,
    /// Its body, in words.
    pub body: String,
}

impl Znode {
    fn empty(path: String, ephemeral: bool) -> Self {
        Self { path, ephemeral, body: String::new() }
    }
}

impl World<'_> {
    pub(super) fn znodes(&self) -> Vec<Znode> {
        let cluster = &self.stage.setup.cluster;
        let mut znodes =
            ["/storm", "/storm/supervisors"].map(|path| Znode::empty(path.into(), false)).to_vec();
        for supervisor in (0..cluster.supervisor_count() as u32).map(SupervisorId) {
            if self.standing(supervisor).is_present {
                let node = cluster.host_of(supervisor);
                let place = cluster
                    .supervisors_on(node)
                    .take_while(|&earlier| earlier != supervisor)
                    .count();
                let suffix = if cluster.node(node).supervisors > 1 {
                    format!("#{}", place + 1)
                } else {
                    String::new()
                };
                znodes.push(Znode::empty(
                    format!("/storm/supervisors/{}{suffix}", cluster.node(node).name),
                    true,
                ));
            }
        }
        let mut trees = self
            .jobs
            .iter()
            .filter_map(|job| job.host.as_ref())
            .map(|host| host.store().tree())
            .peekable();
        znodes.extend(trees.peek().map(|_| Znode::empty("/twister2".into(), false)));
        trees.for_each(|tree| list_below(tree, PathId::ROOT, &mut znodes));
        znodes
    }
}

fn list_below(tree: &Tree<Body>, parent: PathId, znodes: &mut Vec<Znode>) {
    for path in tree.children(parent) {
        znodes.push(Znode {
            path: format!("/twister2{}", tree.text(path)),
            ephemeral: tree.stat(path).is_some_and(|stat| stat.owner.is_some()),
            body: tree.body(path).map(Body::to_string).unwrap_or_default(),
        });
        list_below(tree, path, znodes);
    }
}
