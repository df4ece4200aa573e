//! The store's clock, and expiry.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::Rule;
use super::trial::{LONG, Trial, Verdict, batch, change, count, entry, missing, same, swap};
use crate::store::{Action, Batch, Edit, Swap, Token};

pub(super) const RULES: &[Rule] = &[
    ("`now` is the time since the Unix epoch", epoch),
    ("`now` keeps time to the millisecond in every reply", pace),
    ("an entry expires `keep` after its last write", expiry),
];

fn epoch(trial: &mut Trial) -> Verdict {
    let theirs = trial.send("a", Action::Read)?.now;
    let ours = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    // Allows for a server that is badly set, but not for a time zone or another unit.
    let is_near = theirs.abs_diff(ours) < Duration::from_secs(600);
    ensure!(is_near, "it is {theirs:?}, and {ours:?} on this host");
    Ok(())
}

fn pace(trial: &mut Trial) -> Verdict {
    const ROUNDING: Duration = Duration::from_millis(3);
    let mut peer = trial.peer()?;
    let actions = [Action::Read, count(9), swap(9, 1, 1), count(0), swap(0, 1, 1)];
    let mut samples = Vec::new();
    // The first pass starts on a missing entry, and the second on one that exists.
    for (n, action) in actions.iter().chain(&actions).enumerate() {
        let trial = if n % 2 == 0 { &mut *trial } else { &mut peer };
        let sent = Instant::now();
        let now = trial.send("a", action.clone())?.now;
        let answered = Instant::now();
        for &(earlier_sent, earlier_now, earlier_answered) in &samples {
            let (least, most): (Duration, Duration) =
                (sent - earlier_answered, answered - earlier_sent);
            let moved = now.saturating_sub(earlier_now);
            ensure!(
                least <= moved + ROUNDING && moved <= most + ROUNDING,
                "it went from {earlier_now:?} to {now:?} in {least:?} to {most:?}, at {action:?}"
            );
        }
        samples.push((sent, now, answered));
        thread::sleep(Duration::from_millis(13));
    }
    Ok(())
}

fn count_for(generation: Token, keep: Duration) -> Action {
    let base = batch(generation, &[("n", Edit::Add(1))]);
    Action::Apply(Batch { keep, ..base })
}

fn swap_for(expected: Token, keep: Option<Duration>) -> Action {
    let base = change(expected, expected + 1, 1);
    Action::Swap(Swap { keep, ..base })
}

fn expiry(trial: &mut Trial) -> Verdict {
    // A run proves nothing if its writes outlast `keep`, so a slow host gets a longer one.
    for millis in [400, 1_600, 6_400] {
        trial.prefix.push('+');
        if expires_after(trial, Duration::from_millis(millis))? {
            return Ok(());
        }
    }
    Err("a few requests took seconds, so expiry could not be timed".to_owned())
}

/// Returns whether the run was quick enough to tell.
fn expires_after(trial: &mut Trial, keep: Duration) -> Verdict<bool> {
    let brief = || swap_for(0, Some(keep));
    let doomed = [
        ("counted", count_for(0, keep), Action::Read),
        ("swapped", brief(), Action::Read),
        ("refused batch", brief(), count(2)),
        ("refused swap", brief(), swap(2, 3, 3)),
        ("cut short by a batch", swap_for(0, None), count_for(1, keep)),
        ("cut short by a swap", count(0), brief()),
        ("counts and record", swap(0, 1, 1), count_for(1, keep)),
    ];
    let spared = [
        ("renewed by a batch", brief(), count(1)),
        ("renewed by a swap", brief(), swap_for(1, Some(LONG))),
        ("kept for ever", brief(), swap_for(1, None)),
    ];
    let all = || doomed.iter().chain(&spared);
    let read_all = || all().map(|(name, ..)| (name, Action::Read));

    let started = Instant::now();
    trial.round(all().map(|(name, first, _)| (name, first.clone())))?;
    let written = trial.round(all().map(|(name, _, second)| (name, second.clone())))?;
    let expired = Instant::now() + keep + Duration::from_millis(50);
    thread::sleep((keep / 2).saturating_sub(started.elapsed()));
    let halfway = trial.round(read_all())?;
    let is_timely = started.elapsed() < keep * 9 / 10;
    thread::sleep(expired.saturating_duration_since(Instant::now()));
    let afterwards = trial.round(read_all())?;
    trial.send("kept for ever", swap_for(2, Some(LONG)))?;
    if !is_timely {
        return Ok(false);
    }

    for (n, (name, ..)) in all().enumerate() {
        let what = format!("halfway through its life, the entry {name:?}");
        ensure!(
            written[n].version != 0 || !written[n].counts.is_empty(),
            "{name:?} is gone at once"
        );
        same(&what, halfway[n].clone(), &written[n])?;
        let expected = if n < doomed.len() { &missing() } else { &written[n] };
        same(&format!("after {keep:?}, the entry {name:?}"), afterwards[n].clone(), expected)?;
    }
    trial.expect_listed("", &spared.map(|(name, ..)| name))?;
    trial.expect("swapped", count(1), &missing())?;
    trial.expect("refused swap", swap(1, 2, 1), &missing())?;
    trial.expect("counted", swap(0, 5, 0), &entry(5, 0, &[]))?;
    trial.expect("counts and record", count(0), &entry(0, 0, &[("n", 1)]))?;
    Ok(true)
}
