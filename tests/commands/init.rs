use std::fs;

use super::Project;

#[test]
fn every_file_of_the_library_is_listed_and_written_as_it_is() {
    let project = Project::new("");
    let list = project.flapsim("init").exits(0).out;
    assert!(list.lines().all(|line| line.len() <= 80), "{list}");
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    for path in folder.map(|entry| entry.unwrap().path()) {
        let file = path.file_name().unwrap().to_str().unwrap();
        let Some(name) = file.strip_suffix(".yaml") else { continue };
        let is_described = |line: &str| line.trim().starts_with(&format!("{name} "));
        assert!(list.lines().any(is_described), "add {name} to src/scenario/library.rs");
        project.flapsim(&format!("init {name}")).exits(0);
        assert_eq!(project.read(file), fs::read_to_string(&path).unwrap());
    }
}

#[test]
fn a_file_is_replaced_only_on_request() {
    let project = Project::new("");
    project.write("bad-switch.yaml", "mine");
    project.flapsim("init bad-switch").exits(2).says("--force");
    assert_eq!(project.read("bad-switch.yaml"), "mine");
    project.flapsim("init bad-switch --force").exits(0);
    project.flapsim("validate bad-switch.yaml").exits(0);
    project.flapsim("init bad-swich").exits(2).says("did you mean `bad-switch`");
}
