//! The README's first command.

use std::process::Command;

#[test]
fn the_simple_example_goes_through_every_state() {
    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--example", "simple"])
        .env("RUST_LOG", "INFO")
        .output()
        .unwrap();
    let (printed, logged) =
        (str::from_utf8(&output.stdout).unwrap(), str::from_utf8(&output.stderr).unwrap());
    assert!(output.status.success(), "{logged}");

    let results: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    let (paid, failed) = ("ok: paid", "error: the bank did not answer");
    let rejected = "error: payments: The circuit is now open and is not allowing calls.";
    assert_eq!(results, [paid, failed, failed, failed, rejected, paid, paid]);

    let changes: Vec<_> = logged.lines().filter(|line| line.contains("payments")).collect();
    let expected = [("WARN", "open"), ("INFO", "half-open"), ("INFO", "closed")];
    assert_eq!(changes.len(), expected.len(), "{logged}");
    for (line, (level, state)) in changes.iter().zip(expected) {
        assert!(line.contains(level) && line.contains(state), "{line}");
    }
}
