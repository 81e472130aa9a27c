//! One loading of a source: the storm.yaml, overrides and arms are laid over it, and each result is
//! checked.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::decode::{PendingDiagnostic, REPEATED, decode};
use super::file::{ARM_KEYS, File};
use super::overrides::{Change, split_arm};
use super::resolve::{self, Checker, Hosts};
use super::storm_yaml::Unsimulated;
use super::tree::{Origin, Tree, Value};
use super::{
    Advice, Arm, Diagnostic, Override, Scenario, Scheduler, Setup, Source, StormYaml, approximate,
    did_you_mean, limits, warnings, yaml,
};

const DEFAULT_ARMS: &str = "{ none: { blacklist: { strategy: none } }, blacklist: {} }";

/// The diagnostics and, unless the file cannot be decoded, a scenario. If there are diagnostics,
/// only the scenario's names and its `expect`, `gate` and `observed` mean anything.
pub(super) fn load(source: &Source, overrides: &[Override]) -> (Option<Scenario>, Vec<Diagnostic>) {
    let effective = vec![false; overrides.len()];
    let mut diagnostics = Vec::new();
    let changes = overrides.iter().enumerate().filter_map(|(index, given)| {
        let change = given.change(Origin::Override(index));
        Some((index, change.map_err(|why| diagnostics.push(in_override(given, why))).ok()?))
    });
    let changes = changes.collect();
    let mut loader =
        Loader { source, overrides, changes, storm_yaml: None, diagnostics, effective };
    (loader.load(), loader.diagnostics)
}

struct Loader<'a> {
    source: &'a Source,
    overrides: &'a [Override],
    /// What each sound override does, with its position.
    changes: Vec<(usize, Change<'a>)>,
    storm_yaml: Option<Arc<StormYaml>>,
    diagnostics: Vec<Diagnostic>,
    /// For each override, whether any arm ends up with its value.
    effective: Vec<bool>,
}

/// The scenario before any arm's overrides, at each stage of its reading.
struct TopLevel {
    tree: Tree,
    file: File,
    hosts: Option<Hosts>,
    setup: Setup,
    pending: Vec<PendingDiagnostic>,
}

impl TopLevel {
    /// Reads an arm's version of the file.
    fn vary(&self, mut tree: Tree, pending: &mut Vec<PendingDiagnostic>) -> Option<Setup> {
        tree.remove(&["ordinary_days"]);
        // These can be long and most arms leave them alone, so they are not read again.
        const LISTS: [&str; 4] = ["cluster", "jobs", "faults", "actions"];
        let is_same = |key| tree.child(key) == self.tree.child(key);
        if is_same("duration") && is_same("topology") && LISTS.into_iter().all(is_same) {
            LISTS.into_iter().for_each(|key| drop(tree.remove(&[key])));
            let file = decode::<File>(&tree, pending)?;
            let rest = resolve::setup(&file, None, &mut Checker::new(&tree, true, pending));
            let Setup { cluster, jobs, faults, .. } = self.setup.clone();
            return Some(Setup { cluster, jobs, faults, ..rest });
        }
        let file = decode::<File>(&tree, pending)?;
        let mut checker = Checker::new(&tree, true, pending);
        let own_hosts =
            (file.cluster != self.file.cluster).then(|| resolve::hosts(&file, &mut checker));
        Some(resolve::setup(
            &file,
            own_hosts.as_ref().unwrap_or(&self.hosts).as_ref(),
            &mut checker,
        ))
    }
}

fn in_override(given: &Override, message: String) -> Diagnostic {
    Diagnostic::new(&given.to_string(), None, message).advising(Advice::FixOverride)
}

impl Loader<'_> {
    fn load(&mut self) -> Option<Scenario> {
        let mut tree = self.source.tree.clone();
        if tree.child("arms").is_none_or(|arms| arms.value == Value::Null) {
            let arms = yaml::parse(DEFAULT_ARMS, Some(Origin::Unknown))
                .ok()
                .expect("the default arms are YAML");
            tree.set(&["arms"], arms).expect("a scenario is a map");
        }
        self.lay_storm_yaml(&mut tree);
        self.apply(&mut tree, None);

        let mut pending = Vec::new();
        let Some(file) = decode::<File>(&tree, &mut pending) else {
            self.report(pending, None);
            return None;
        };
        let mut checker = Checker::new(&tree, false, &mut pending);
        let hosts = resolve::hosts(&file, &mut checker);
        let (setup, ordinary_days) = resolve::setup_and_days(&file, hosts.as_ref(), &mut checker);
        let seeds = check_scenario(&file, &mut checker);
        let approximate = approximate::resolve(&file.approximate, &mut checker);
        self.report(pending.clone(), None);

        let top = TopLevel { tree, file, hosts, setup, pending };
        let entries = top.tree.child("arms").map_or(&[][..], Tree::entries);
        self.check_arms_exist(entries);
        let entries = entries.iter().take(limits::ARMS as usize);
        let (mut arms, names_scheduler): (Vec<_>, Vec<_>) =
            entries.map(|(name, changes)| self.arm(name, changes, &top)).unzip();

        let TopLevel { file, setup: mut base, .. } = top;
        let arm_setups = arms.iter_mut().map(|arm| &mut arm.setup).zip(names_scheduler);
        let setups = arm_setups.chain([(&mut base, file.scheduler.is_some())]);
        let unnamed = setups.filter(|(_, is_named)| !is_named).map(|(setup, _)| setup);
        share_scheduler(unnamed.collect(), self.storm_yaml.is_some());

        let setups = arms.iter().map(|arm| (&arm.setup, self.unsimulated(Some(&arm.name))));
        let setups = setups.chain([(&base, self.unsimulated(None))]);
        let (refusals, approximations) = approximate::judge(&approximate, setups);
        self.diagnostics.extend(refusals);

        let mut warnings = Vec::new();
        if self.diagnostics.is_empty() {
            warnings.extend(self.storm_yaml.iter().flat_map(|file| file.slips()));
            warnings.extend(approximations);
            warnings.extend(self.needless(&approximate));
            warnings.extend(warnings::of_arms(&base, &arms));
        }
        let idle = self.overrides.iter().zip(&self.effective).filter(|&(_, &effective)| !effective);
        warnings.extend(idle.map(|(change, _)| {
            format!("--set {change} has no effect, as every arm has its own value; set arms.NAME.{} instead", change.key())
        }));
        Some(Scenario {
            name: self.source.name.clone(),
            description: file.description.trim().to_owned(),
            seeds,
            base,
            arms,
            expect: file.expect,
            gate: file.gate,
            ordinary_days,
            observed: file
                .observed
                .into_iter()
                .map(|(metric, figure)| (metric, figure.0))
                .collect(),
            storm_yaml: self.storm_yaml.take(),
            approximate,
            warnings,
        })
    }

    fn lay_storm_yaml(&mut self, tree: &mut Tree) {
        let other =
            self.overrides.iter().rfind(|change| change.key().eq_ignore_ascii_case("storm_yaml"));
        let read = match other {
            Some(change) => self.source.read_storm_yaml(Some(&change.tree(Origin::Unknown))),
            None => self.source.storm_yaml.clone(),
        };
        match read {
            Ok(file) => self.storm_yaml = file,
            Err(error) => self.diagnostics.extend_from_slice(error.diagnostics()),
        }
        let mut pending = Vec::new();
        if let Some(file) = &self.storm_yaml {
            file.lay_into(tree, &mut pending);
        }
        for set_twice in pending {
            self.diagnostics.push(self.locate(set_twice, None).advising(Advice::UseOverride));
        }
    }

    /// The settings that are not simulated, of one arm or of the top level.
    fn unsimulated(&self, arm: Option<&str>) -> Vec<Unsimulated> {
        let mut found: Vec<_> =
            self.storm_yaml.iter().flat_map(|file| file.unsimulated()).collect();
        let of = |arm| self.changes.iter().filter(move |(_, change)| change.arm == arm);
        for (index, change) in of(None).chain(of(arm)) {
            let Some((key, value)) = &change.storm else { continue };
            found.retain(|earlier| earlier.key != *key);
            found.extend(Unsimulated::of(key, value, |why| {
                in_override(&self.overrides[*index], why)
            }));
        }
        found
    }

    /// Warns of the keys under `approximate` whose values in the storm.yaml are simulated.
    fn needless(&self, approximate: &[String]) -> Vec<String> {
        let Some(file) = &self.storm_yaml else { return Vec::new() };
        let overridden =
            self.changes.iter().filter_map(|(_, change)| Some(change.storm.as_ref()?.0));
        let keys: Vec<_> = file.unsimulated().map(|it| it.key).chain(overridden).collect();
        let needless = approximate.iter().filter(|name| keys.iter().all(|key| key.name != *name));
        let path = file.path().display();
        needless
            .map(|name| format!("`approximate` lists {name}, but {path} has no value for it that needs it; remove it"))
            .collect()
    }

    /// Applies the overrides of one arm, or those of the top level.
    fn apply(&mut self, tree: &mut Tree, arm: Option<&str>) {
        for (index, Change { arm: for_arm, path, value, .. }) in &self.changes {
            if *for_arm != arm || path.is_empty() {
                continue;
            }
            let new = Tree { value: value.clone(), origin: Origin::Override(*index) };
            let problem = arm.and_then(|_| refuse_in_arm(path[0]));
            if let Some(message) = problem.or_else(|| tree.set(path, new).err()) {
                self.diagnostics.push(in_override(&self.overrides[*index], message));
            }
        }
    }

    fn check_arms_exist(&mut self, arms: &[(String, Tree)]) {
        let names = || arms.iter().map(|(name, _)| name.as_str());
        for change in self.overrides {
            if let Some(arm) =
                split_arm(change.key()).0.filter(|&arm| !names().any(|name| name == arm))
            {
                let message = format!(
                    "no arm is named `{arm}` (`arms.{arm}={{}}` adds it); {}",
                    did_you_mean(arm, names())
                );
                self.diagnostics.push(in_override(change, message).advising(Advice::AddArm));
            }
        }
    }

    /// Also returns whether the arm's `scheduler` is given, by itself or by the top level.
    fn arm(&mut self, name: &str, changes: &Tree, top: &TopLevel) -> (Arm, bool) {
        let mut tree = top.tree.clone();
        let mut own_pending = Vec::new();
        let mut changes = changes.clone();
        if changes.value == Value::Null {
            changes = Tree::empty_map(changes.origin);
        }
        check_arm(&mut changes, &mut own_pending);
        tree.merge(&changes);
        self.apply(&mut tree, Some(name));
        for (position, (index, Change { arm, path, .. })) in self.changes.iter().enumerate() {
            let holds = path.is_empty()
                || tree.get(path).is_some_and(|value| value.origin == Origin::Override(*index));
            let mut later = self.changes[position + 1..].iter();
            let replaced_later = later.any(|(_, later)| later.arm == *arm && later.path == *path);
            self.effective[*index] |= holds || replaced_later || arm.is_some();
        }

        let names_scheduler = tree.child("scheduler").is_some_and(|it| it.value != Value::Null);
        let mut pending = Vec::new();
        let setup = top.vary(tree, &mut pending).unwrap_or_else(|| top.setup.clone());
        pending.append(&mut own_pending);
        pending.retain(|found| {
            !top.pending
                .iter()
                .any(|old| (&old.path, &old.message) == (&found.path, &found.message))
        });
        self.report(pending, Some(name));
        (Arm { name: name.to_owned(), setup }, names_scheduler)
    }

    fn report(&mut self, pending: Vec<PendingDiagnostic>, arm: Option<&str>) {
        for found in pending {
            self.diagnostics.push(self.locate(found, arm));
        }
    }

    /// Gives a diagnostic its file, line and full key.
    fn locate(&self, found: PendingDiagnostic, arm: Option<&str>) -> Diagnostic {
        let PendingDiagnostic { path, origin, message } = found;
        let line = self.source.lines.of_origin(origin);
        let mut located = Diagnostic {
            key: path.join("."),
            ..Diagnostic::new(&self.source.label, line, message)
        };
        match origin {
            Origin::StormYaml => {
                if let Some(claimed) = self.storm_yaml.as_ref().and_then(|it| it.claim(&located)) {
                    return claimed;
                }
            }
            Origin::Override(index) => {
                let mut changes = self.changes.iter();
                let own = changes.find(|(at, change)| *at == index && change.path == path);
                if let Some((key, _)) = own.and_then(|(_, change)| change.storm.as_ref()) {
                    return in_override(&self.overrides[index], key.reword(located.message));
                }
                located = in_override(&self.overrides[index], located.message);
            }
            _ => {}
        }
        let prefix = arm.into_iter().flat_map(|arm| ["arms", arm]);
        let key = itertools::join(prefix.chain(path.iter().map(String::as_str)), ".");
        Diagnostic { key, ..located }
    }
}

/// Checks the keys that no arm can change, and gives the number of seeds.
fn check_scenario(file: &File, checker: &mut Checker<'_>) -> u32 {
    if file.format.is_some_and(|format| format != Scenario::FORMAT) {
        checker.refuse(
            "format",
            format!("this flapsim reads format {}; upgrade it", Scenario::FORMAT),
        );
    }
    if file.arms.is_empty() {
        checker.refuse("arms", "has no arms; remove it, or add one such as `current: {}`");
    }
    checker.within("arms", file.arms.len() as u64, limits::ARMS, "arms");
    for name in file.arms.keys() {
        checker.name(&format!("arms.{name}"), name);
    }
    checker.count("seeds", file.seeds.unwrap_or(100), limits::SEEDS, "seeds")
}

/// Why an arm cannot override the top-level `key`, if it cannot.
fn refuse_in_arm(key: &str) -> Option<String> {
    let allowed = ARM_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key));
    (!allowed)
        .then(|| format!("not a key that an arm can override; {}", did_you_mean(key, ARM_KEYS)))
}

/// Reports the errors that merging would hide, and removes what cannot be merged from `changes`.
fn check_arm(changes: &mut Tree, pending: &mut Vec<PendingDiagnostic>) {
    if !matches!(changes.value, Value::Map(_)) {
        let message = "an arm is a map of overrides; write one such as `{ blacklist: { tolerance_count: 1 } }`".to_owned();
        pending.push(PendingDiagnostic { path: Vec::new(), origin: changes.origin, message });
        *changes = Tree::empty_map(changes.origin);
    }
    for (key, value) in changes.clone().entries().iter().take(limits::DIAGNOSTICS) {
        if let Some(message) = refuse_in_arm(key) {
            pending.push(PendingDiagnostic {
                path: vec![key.clone()],
                origin: value.origin,
                message,
            });
            changes.remove(&[key]);
        }
    }
    find_repeats(changes, &[], pending);
}

fn find_repeats(tree: &Tree, path: &[String], pending: &mut Vec<PendingDiagnostic>) {
    let mut seen = BTreeSet::new();
    for (key, value) in tree.entries().iter().take(limits::DIAGNOSTICS) {
        let path = [path, std::slice::from_ref(key)].concat();
        find_repeats(value, &path, pending);
        if !seen.insert(key.to_ascii_lowercase()) && pending.len() < limits::DIAGNOSTICS {
            pending.push(PendingDiagnostic {
                path,
                origin: value.origin,
                message: REPEATED.to_owned(),
            });
        }
    }
}

/// Arms that name no scheduler share one, so that they differ in their bans alone. A storm.yaml that
/// names none runs Storm's default, whatever its blacklist strategy.
fn share_scheduler(setups: Vec<&mut Setup>, has_storm_yaml: bool) {
    let is_aware = setups.iter().any(|setup| setup.scheduler == Scheduler::ResourceAware);
    let shared =
        if is_aware && !has_storm_yaml { Scheduler::ResourceAware } else { Scheduler::Even };
    setups.into_iter().for_each(|setup| setup.scheduler = shared);
}
