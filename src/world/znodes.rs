//! A listing of everything in ZooKeeper.

use crate::scenario::Cluster;
use crate::sim::SupervisorId;
use crate::storm::supervisor::Supervisor;
use crate::twister2::protocol::{Body, Store};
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

/// Lists the supervisors' znodes, and then those in each Twister2 job's store.
pub(super) fn list<'a>(
    cluster: &Cluster,
    supervisors: &[Supervisor],
    stores: impl Iterator<Item = &'a Store>,
) -> Vec<Znode> {
    let mut znodes =
        ["/storm", "/storm/supervisors"].map(|path| Znode::empty(path.into(), false)).to_vec();
    for (id, _) in (0..).map(SupervisorId).zip(supervisors).filter(|(_, it)| it.is_present()) {
        let host = cluster.host_of(id);
        let mut path = format!("/storm/supervisors/{}", cluster.node(host).name);
        if cluster.node(host).supervisors > 1 {
            path += &format!("#{}", cluster.supervisors_on(host).filter(|&it| it <= id).count());
        }
        znodes.push(Znode::empty(path, true));
    }
    let mut stores = stores.peekable();
    znodes.extend(stores.peek().map(|_| Znode::empty("/twister2".into(), false)));
    stores.for_each(|store| list_below(store.tree(), PathId::ROOT, &mut znodes));
    znodes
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
