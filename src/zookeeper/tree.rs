//! The znode tree: versions, ephemerals, one-shot watches and transactions.
//!
//! Paths are interned, so that an operation is an array lookup and formats nothing.

use std::collections::BTreeMap;
use std::fmt;

use smallvec::SmallVec;

/// A session at the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionId(pub u32);

/// An interned path. Its znode may or may not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathId(u32);

impl PathId {
    /// The path `/`.
    pub const ROOT: Self = Self(0);
}

/// The last part of a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// A decimal number.
    Number(u32),
    /// Anything else.
    Text(Box<str>),
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

/// How a znode is created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CreateMode {
    /// It goes when its session does.
    pub ephemeral: bool,
    /// Its name gets a suffix that counts the parent's children ever created.
    pub sequential: bool,
}

impl CreateMode {
    /// Neither ephemeral nor sequential.
    pub const PERSISTENT: Self = Self { ephemeral: false, sequential: false };
    /// Ephemeral, and not sequential.
    pub const EPHEMERAL: Self = Self { ephemeral: true, sequential: false };
}

/// What is known of a znode beside its body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    /// Writes of its body.
    pub version: u32,
    /// Creations and deletions of its children.
    pub child_version: u32,
    /// Its children now.
    pub children: u32,
    /// The session of an ephemeral znode.
    pub owner: Option<SessionId>,
}

/// A write. A version of `None` matches any.
#[derive(Clone, Debug)]
pub enum Op<B> {
    Create { path: PathId, body: B, mode: CreateMode },
    Delete { path: PathId, version: Option<u32> },
    SetData { path: PathId, body: B, version: Option<u32> },
    Check { path: PathId, version: Option<u32> },
}

/// What a write returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpResult {
    /// The path that was created.
    Created(PathId),
    /// The znode after its body was set.
    Set(Stat),
    /// A delete or a check went through.
    Done,
}

/// Why an operation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TreeError {
    NoNode,
    NodeExists,
    BadVersion,
    NotEmpty,
    NoChildrenForEphemerals,
}

/// What fired a watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    NodeCreated,
    NodeDeleted,
    NodeDataChanged,
    NodeChildrenChanged,
}

/// A watch that fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchEvent {
    /// Who set it.
    pub session: SessionId,
    /// What happened.
    pub kind: EventType,
    /// Where.
    pub path: PathId,
}

#[derive(Clone, Debug)]
struct Znode<B> {
    body: B,
    stat: Stat,
    children_created: u32,
}

impl<B> Znode<B> {
    fn new(body: B, owner: Option<SessionId>) -> Self {
        Self { body, stat: Stat { owner, ..Stat::default() }, children_created: 0 }
    }
}

/// Children and watches. Few paths have any, so they are stored apart to keep leaves small.
#[derive(Debug, Default)]
struct Extras {
    /// In order of name.
    children: Vec<PathId>,
    data_watches: Vec<SessionId>,
    child_watches: Vec<SessionId>,
}

#[derive(Debug)]
struct Path<B> {
    parent: PathId,
    znode: Option<Znode<B>>,
    /// An index into the tree's extras. Index 0 is an empty entry, shared by paths that have none.
    extras: u32,
}

/// A tree of znodes with bodies of type `B`.
#[derive(Debug)]
pub struct Tree<B> {
    paths: Vec<Path<B>>,
    names: Vec<Name>,
    extras: Vec<Extras>,
    /// Every path at which a session created an ephemeral. Another znode may be there by now.
    ephemerals: BTreeMap<SessionId, SmallVec<PathId, 2>>,
    /// Closed sessions, whose watches are dropped as they come up.
    closed: Vec<bool>,
    fired: Vec<WatchEvent>,
}

impl<B: Clone> Tree<B> {
    /// A tree that holds only `/`. Session ids should be small, since they index a table.
    pub fn new(root: B) -> Self {
        let znode = Some(Znode::new(root, None));
        let root = Path { parent: PathId::ROOT, znode, extras: 0 };
        Self {
            paths: vec![root],
            names: vec!["".into()],
            extras: vec![Extras::default()],
            ephemerals: BTreeMap::new(),
            closed: Vec::new(),
            fired: Vec::new(),
        }
    }

    #[inline]
    fn at(&self, path: PathId) -> &Path<B> {
        &self.paths[path.0 as usize]
    }

    #[inline]
    fn znode(&mut self, path: PathId) -> &mut Option<Znode<B>> {
        &mut self.paths[path.0 as usize].znode
    }

    #[inline]
    fn extras(&mut self, path: PathId) -> &mut Extras {
        let place = &mut self.paths[path.0 as usize].extras;
        if *place == 0 {
            *place = self.extras.len() as u32;
            self.extras.push(Extras::default());
        }
        &mut self.extras[*place as usize]
    }

    fn interned_children(&self, path: PathId) -> &[PathId] {
        &self.extras[self.at(path).extras as usize].children
    }

    /// Interns the path of a child.
    pub fn child(&mut self, parent: PathId, name: Name) -> PathId {
        let children = self.interned_children(parent);
        let place = match children.binary_search_by(|&child| self.name(child).cmp(&name)) {
            Ok(place) => return children[place],
            Err(place) => place,
        };
        let path = PathId(self.paths.len() as u32);
        self.extras(parent).children.insert(place, path);
        self.paths.push(Path { parent, znode: None, extras: 0 });
        self.names.push(name);
        path
    }

    /// The last part of a path.
    pub fn name(&self, path: PathId) -> &Name {
        &self.names[path.0 as usize]
    }

    /// A path as text.
    pub fn text(&self, path: PathId) -> String {
        let (parent, name) = (self.at(path).parent, self.name(path));
        if parent == PathId::ROOT {
            format!("/{name}")
        } else {
            format!("{}/{name}", self.text(parent))
        }
    }

    /// A znode's body.
    #[inline]
    pub fn body(&self, path: PathId) -> Option<&B> {
        self.at(path).znode.as_ref().map(|znode| &znode.body)
    }

    /// A znode's stat.
    #[inline]
    pub fn stat(&self, path: PathId) -> Option<Stat> {
        self.at(path).znode.as_ref().map(|znode| znode.stat)
    }

    /// The children that exist, by name.
    pub fn children(&self, path: PathId) -> impl Iterator<Item = PathId> {
        self.interned_children(path).iter().copied().filter(|&child| self.body(child).is_some())
    }

    /// Reads a stat. Its watch is set even if the znode is missing.
    pub fn exists(&mut self, path: PathId, watcher: Option<SessionId>) -> Option<Stat> {
        self.extras(path).data_watches.extend(watcher);
        self.stat(path)
    }

    /// Reads a body, and watches it.
    pub fn get_data(
        &mut self,
        path: PathId,
        watcher: Option<SessionId>,
    ) -> Result<(B, Stat), TreeError> {
        let Znode { body, stat, .. } = self.znode(path).clone().ok_or(TreeError::NoNode)?;
        self.extras(path).data_watches.extend(watcher);
        Ok((body, stat))
    }

    /// Watches a znode's children, which [`Tree::children`] lists.
    #[inline]
    pub fn get_children(
        &mut self,
        path: PathId,
        watcher: Option<SessionId>,
    ) -> Result<Stat, TreeError> {
        let stat = self.stat(path).ok_or(TreeError::NoNode)?;
        let watches = &mut self.extras(path).child_watches;
        watches.extend(watcher.filter(|watcher| watches.last() != Some(watcher)));
        Ok(stat)
    }

    /// Applies one write.
    #[inline]
    pub fn apply(&mut self, session: SessionId, op: Op<B>) -> Result<OpResult, TreeError> {
        let path = self.target(&op);
        let (result, change) = self.write(session, path, op)?;
        if let Some(kind) = change {
            self.fire(path, kind);
        }
        Ok(result)
    }

    /// Applies all the writes or, naming the one that failed, none.
    pub fn multi(
        &mut self,
        session: SessionId,
        ops: impl IntoIterator<Item = Op<B>>,
    ) -> Result<Vec<OpResult>, (usize, TreeError)> {
        let (mut results, mut changes) = (Vec::new(), SmallVec::<_, 8>::new());
        let mut undo = SmallVec::<_, 8>::new();
        for (index, op) in ops.into_iter().enumerate() {
            let path = self.target(&op);
            undo.extend(
                [self.at(path).parent, path].map(|path| (path, self.at(path).znode.clone())),
            );
            match self.write(session, path, op) {
                Ok((result, change)) => {
                    results.push(result);
                    changes.extend(change.map(|kind| (path, kind)));
                }
                Err(error) => {
                    undo.into_iter().rev().for_each(|(path, znode)| *self.znode(path) = znode);
                    return Err((index, error));
                }
            }
        }
        changes.into_iter().for_each(|(path, kind)| self.fire(path, kind));
        Ok(results)
    }

    /// Ends a session: deletes its ephemerals, in path order, and then drops its watches.
    pub fn close(&mut self, session: SessionId) {
        let mut paths = self.ephemerals.remove(&session).unwrap_or_default();
        if paths.len() > 1 {
            paths.sort_by_cached_key(|&path| self.text(path));
        }
        for path in paths {
            if self.stat(path).is_some_and(|stat| stat.owner == Some(session)) {
                let deleted = self.apply(session, Op::Delete { path, version: None });
                debug_assert!(deleted.is_ok(), "an ephemeral has no children");
            }
        }
        let index = session.0 as usize;
        self.closed.resize(self.closed.len().max(index + 1), false);
        self.closed[index] = true;
    }

    #[inline]
    pub fn has_fired(&self) -> bool {
        !self.fired.is_empty()
    }

    /// Takes the watches that fired, in order; those of one change come by session.
    pub fn take_fired(&mut self) -> impl Iterator<Item = WatchEvent> {
        self.fired.drain(..)
    }

    /// The path that a write acts on, with a sequential znode's suffix.
    #[inline]
    fn target(&mut self, op: &Op<B>) -> PathId {
        match *op {
            Op::Create { path, mode, .. } if mode.sequential => {
                let (parent, name) = (self.at(path).parent, self.name(path));
                let created =
                    self.at(parent).znode.as_ref().map_or(0, |znode| znode.children_created);
                self.child(parent, format!("{name}{created:010}").as_str().into())
            }
            Op::Create { path, .. }
            | Op::Delete { path, .. }
            | Op::SetData { path, .. }
            | Op::Check { path, .. } => path,
        }
    }

    #[inline]
    fn write(
        &mut self,
        session: SessionId,
        path: PathId,
        op: Op<B>,
    ) -> Result<(OpResult, Option<EventType>), TreeError> {
        match op {
            Op::Create { body, mode, .. } => {
                self.create(path, body, mode.ephemeral.then_some(session))?;
                Ok((OpResult::Created(path), Some(EventType::NodeCreated)))
            }
            Op::Delete { version, .. } => {
                if self.versioned(path, version)?.stat.children > 0 {
                    return Err(TreeError::NotEmpty);
                }
                *self.znode(path) = None;
                if let Some(parent) = self.znode(self.at(path).parent) {
                    parent.stat.child_version += 1;
                    parent.stat.children -= 1;
                }
                Ok((OpResult::Done, Some(EventType::NodeDeleted)))
            }
            Op::SetData { body, version, .. } => {
                let znode = self.versioned(path, version)?;
                znode.body = body;
                znode.stat.version += 1;
                Ok((OpResult::Set(znode.stat), Some(EventType::NodeDataChanged)))
            }
            Op::Check { version, .. } => {
                self.versioned(path, version).map(|_| (OpResult::Done, None))
            }
        }
    }

    #[inline]
    fn create(&mut self, path: PathId, body: B, owner: Option<SessionId>) -> Result<(), TreeError> {
        let exists = self.body(path).is_some();
        let parent = self.znode(self.at(path).parent).as_mut().ok_or(TreeError::NoNode)?;
        if exists {
            return Err(TreeError::NodeExists);
        } else if parent.stat.owner.is_some() {
            return Err(TreeError::NoChildrenForEphemerals);
        }
        parent.children_created += 1;
        parent.stat.child_version += 1;
        parent.stat.children += 1;
        *self.znode(path) = Some(Znode::new(body, owner));
        if let Some(owner) = owner {
            self.ephemerals.entry(owner).or_default().push(path);
        }
        Ok(())
    }

    #[inline]
    fn versioned(
        &mut self,
        path: PathId,
        version: Option<u32>,
    ) -> Result<&mut Znode<B>, TreeError> {
        let znode = self.znode(path).as_mut().ok_or(TreeError::NoNode)?;
        if version.is_none_or(|version| version == znode.stat.version) {
            Ok(znode)
        } else {
            Err(TreeError::BadVersion)
        }
    }

    #[inline]
    fn fire(&mut self, path: PathId, kind: EventType) {
        self.trigger(path, kind);
        if kind != EventType::NodeDataChanged {
            self.trigger(self.at(path).parent, EventType::NodeChildrenChanged);
        }
    }

    #[inline]
    fn trigger(&mut self, path: PathId, kind: EventType) {
        let extras = &mut self.extras[self.paths[path.0 as usize].extras as usize];
        if kind == EventType::NodeDeleted {
            extras.data_watches.append(&mut extras.child_watches);
        }
        let on_children = kind == EventType::NodeChildrenChanged;
        let watchers =
            if on_children { &mut extras.child_watches } else { &mut extras.data_watches };
        if !watchers.is_empty() {
            // A session that set a watch twice hears once.
            watchers.sort_unstable();
            watchers.dedup();
            let open = watchers
                .drain(..)
                .filter(|session| self.closed.get(session.0 as usize) != Some(&true));
            self.fired.extend(open.map(|session| WatchEvent { session, kind, path }));
        }
    }
}
