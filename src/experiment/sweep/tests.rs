use std::fs;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tempfile::TempDir;

use super::*;
use crate::experiment::Axis;

/// Five points of one short run, so that a test can repeat it often.
fn sweep(folder: &Path) -> Sweep {
    let file = folder.join("small.yaml");
    let scenario = "{ duration: 11m, cluster: { racks: 1, nodes_per_rack: 2 }, \
        faults: [{ at: 0s, for: 1m, nodes: [node-1], loss: 50% }] }";
    fs::write(&file, scenario).unwrap();
    let grid = vec!["faults.0.loss=50%..90%:10%".parse::<Axis>().unwrap()];
    let (grid, arms) = (grid.try_into().unwrap(), vec!["blacklist".to_owned()]);
    Sweep::new(Request { file, overrides: vec![], grid, arms, first_seed: 1, seeds: Some(1) })
        .unwrap()
}

fn finish(sweep: &Sweep, folder: &Path, shard: Shard) -> Vec<u8> {
    let mut journal = Journal::open(folder, sweep.plan(), shard).unwrap();
    sweep.run(&mut journal, &|| ()).unwrap();
    fs::read(journal.path()).unwrap()
}

#[test]
fn a_journal_cut_at_any_byte_keeps_exactly_its_whole_lines() {
    let folder = TempDir::new().unwrap();
    let (sweep, shard) = (sweep(folder.path()), "1/4".parse().unwrap());
    let whole = finish(&sweep, folder.path(), shard);
    let path = folder.path().join("shard-1-of-4.jsonl");
    let ends = whole.iter().positions(|&byte| byte == b'\n').map(|at| at + 1).collect_vec();
    for cut in 0..=whole.len() {
        fs::write(&path, &whole[..cut]).unwrap();
        let journal = Journal::open(folder.path(), sweep.plan(), shard).unwrap();
        let points = ends[1..].iter().filter(|&&end| end <= cut).count();
        assert_eq!(journal.missing().collect_vec(), [0, 4][points..]);
        assert_eq!(fs::read(&path).unwrap(), whole[..ends[points]]);
    }
}

#[test]
fn a_damaged_point_is_run_again() {
    let folder = TempDir::new().unwrap();
    let sweep = sweep(folder.path());
    let whole = finish(&sweep, folder.path(), Shard::WHOLE);
    let body = whole.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    let mends = |(at, flipped): (usize, u8)| {
        let mut damaged = whole.clone();
        damaged[at] ^= flipped;
        fs::write(folder.path().join("sweep.jsonl"), damaged).unwrap();
        prop_assert!(finish(&sweep, folder.path(), Shard::WHOLE) == whole);
        Ok(())
    };
    TestRunner::new(crate::sim::seeded_cases(40))
        .run(&(body..whole.len(), 1..=255_u8), mends)
        .unwrap();
}

#[test]
fn any_number_of_shards_merges_into_the_unsharded_journal() {
    let folder = TempDir::new().unwrap();
    let sweep = sweep(folder.path());
    let whole = finish(&sweep, folder.path(), Shard::WHOLE);
    for of in 1..=7 {
        let [shared, out] = [(); 2].map(|()| TempDir::new().unwrap());
        (1..=of).for_each(|number| drop(finish(&sweep, shared.path(), Shard { number, of })));
        let merged = Shards::find(&[shared.path().into()]).unwrap().merge(out.path()).unwrap();
        assert!(fs::read(merged.path()).unwrap() == whole, "{of} shards");
    }
}

#[test]
fn a_program_may_vary_the_seeds_and_what_it_also_sets() {
    let folder = TempDir::new().unwrap();
    let grid = vec!["seeds=2,3".parse::<Axis>().unwrap()].try_into().unwrap();
    let overrides = vec!["seeds=9".parse().unwrap()];
    let request = Request { grid, overrides, seeds: None, ..sweep(folder.path()).request };
    let sweep = Sweep::new(request).unwrap();
    let mut journal = Journal::open(folder.path(), sweep.plan(), Shard::WHOLE).unwrap();
    sweep.run(&mut journal, &|| ()).unwrap();
    let records = journal.finished().unwrap().records();
    assert_eq!(records.map(|record| record.unwrap().arms[0].runs).collect_vec(), [2, 3]);
}

#[test]
fn a_journal_in_use_is_neither_opened_again_nor_discarded() {
    let folder = TempDir::new().unwrap();
    let sweep = sweep(folder.path());
    let open = || Journal::open(folder.path(), sweep.plan(), Shard::WHOLE);
    let _in_use = open().unwrap();
    for error in [open().err().unwrap(), discard(folder.path()).unwrap_err()] {
        assert!(error.to_string().contains("another flapsim is writing"));
    }
}
