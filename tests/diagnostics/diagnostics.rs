// Each file in `cases` holds one mistake, and its `.stderr` what `cargo check` says about it.
// `TRYBUILD=overwrite` rewrites those after a change of wording.

use std::fs;

#[test]
fn each_mistake_gives_its_recorded_error_and_no_other() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");

    for case in fs::read_dir("cases").unwrap() {
        let path = case.unwrap().path().with_extension("stderr");
        let recorded = fs::read_to_string(&path).unwrap();
        let count = |level| recorded.lines().filter(|line| line.starts_with(level)).count();
        assert_eq!((count("error"), count("warning")), (1, 0), "{}", path.display());
    }
}
