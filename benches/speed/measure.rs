//! Times whole processes, and counts their instructions.

use std::path::Path;
use std::process::{Command, Stdio};

use wait4::Wait4;

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// User and system time, in seconds.
    pub cpu: f64,
    pub wall: f64,
    pub megabytes: f64,
}

impl Cost {
    pub fn per(self, runs: u32) -> Self {
        Self { cpu: self.cpu / f64::from(runs), wall: self.wall / f64::from(runs), ..self }
    }
}

/// `flapsim` with those words, run in `folder`.
pub fn flapsim(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flapsim"));
    command.current_dir(folder).args(words.split_whitespace());
    command
}

#[expect(clippy::disallowed_methods, reason = "a benchmark reads the wall clock")]
pub fn once(command: &mut Command) -> Cost {
    let started = std::time::Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let child = child.unwrap_or_else(|error| panic!("{command:?} does not start: {error}"));
    let ended = child.wait4().expect("the program ends");
    assert!(ended.status.success(), "{command:?} ended with {}", ended.status);
    Cost {
        cpu: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
        wall: started.elapsed().as_secs_f64(),
        megabytes: ended.rusage.maxrss as f64 / 1e6,
    }
}

/// Counted by valgrind's cachegrind. Unlike a time, this does not depend on the processor's caches.
pub fn instructions(command: &Command) -> f64 {
    let counts = tempfile::NamedTempFile::new().expect("a scratch file");
    let mut valgrind = Command::new("valgrind");
    valgrind
        .args(["--tool=cachegrind", "--cache-sim=no"])
        .arg(format!("--cachegrind-out-file={}", counts.path().display()))
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
    once(&mut valgrind);
    let counts = std::fs::read_to_string(counts).expect("cachegrind writes its counts");
    let total = counts.lines().find_map(|line| line.strip_prefix("summary:"));
    total.and_then(|total| total.trim().parse().ok()).expect("the counts have a total")
}

/// The median of five runs of each command. They take turns, so that noise meets them alike.
pub fn side_by_side<const N: usize>(mut commands: [Command; N]) -> [Cost; N] {
    let rounds: Vec<[Cost; N]> = (0..5).map(|_| commands.each_mut().map(once)).collect();
    std::array::from_fn(|index| {
        let median = |figure: fn(&Cost) -> f64| {
            let mut values: Vec<f64> = rounds.iter().map(|round| figure(&round[index])).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        Cost {
            cpu: median(|it| it.cpu),
            wall: median(|it| it.wall),
            megabytes: median(|it| it.megabytes),
        }
    })
}
