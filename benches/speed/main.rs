//! Measures the figures of docs/measurements.md.
//!
//! `cargo bench --bench speed -- targets`, `faults` or `features` prints one table; with none, all.

mod features;
mod library;
mod measure;
mod targets;

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let [mode, feature, file] = &words[..]
        && mode == library::MODE
    {
        return library::perform(feature, file).expect("the feature works");
    }
    let folder = tempfile::tempdir().expect("a scratch folder");
    let tables = [
        ("targets", targets::measure as fn(_)),
        ("faults", features::each_fault),
        ("features", features::each_command),
    ];
    for (name, print) in tables {
        if words.is_empty() || words.iter().any(|word| word == name) {
            print(folder.path());
            println!();
        }
    }
}
