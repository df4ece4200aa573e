//! Each file in `cases` holds one mistake, and its `.stderr` what `cargo check` says about it.
//! `TRYBUILD=overwrite` rewrites those after a change of wording.
#![cfg(test)]

use std::fs;

const FOLDERS: [&str; 2] =
    ["cases", if cfg!(feature = "tokio") { "cases/with_tokio" } else { "cases/without_tokio" }];

#[test]
fn each_mistake_gives_its_recorded_error_and_no_other() {
    let cases = trybuild::TestCases::new();
    FOLDERS.iter().for_each(|folder| cases.compile_fail(format!("{folder}/*.rs")));
    // They run here.
    drop(cases);

    let entries = FOLDERS.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    for case in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        let path = case.with_extension("stderr");
        let recorded = fs::read_to_string(&path).unwrap();
        let count = |level| recorded.lines().filter(|line| line.starts_with(level)).count();
        assert_eq!((count("error"), count("warning")), (1, 0), "{}", path.display());
    }
}
