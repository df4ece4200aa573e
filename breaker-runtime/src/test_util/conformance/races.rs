//! What connections see when they write at the same moment.

use std::panic::resume_unwind;
use std::sync::Barrier;
use std::thread;

use super::Rule;
use super::trial::{Trial, Verdict, apply, count, entry, same, swap};
use crate::store::{Action, Edit, Entry, Token};

pub(super) const RULES: &[Rule] = &[
    ("concurrent batches are atomic and lose no count", batches),
    ("exactly one of concurrent swaps wins", swaps),
    ("no count crosses into a new generation", generations),
    ("rounds in opposite orders both succeed", crossing_rounds),
];

const RACERS: i64 = 4;

fn racers(trial: &Trial) -> Verdict<Vec<Trial>> {
    (0..RACERS).map(|_| trial.peer()).collect()
}

/// Starts `run` on all connections together, each with its number.
fn race<T: Send>(
    racers: &mut [Trial],
    run: impl Fn(&mut Trial, i64) -> Verdict<T> + Sync,
) -> Verdict<Vec<T>> {
    let (start, run) = (&Barrier::new(racers.len()), &run);
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for (racer, number) in racers.iter_mut().zip(0..) {
            threads.push(scope.spawn(move || {
                start.wait();
                run(racer, number)
            }));
        }
        let results = threads.into_iter().map(|thread| thread.join());
        results.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

/// Wants the replies to increments of every field to show 1, 2, 3 and so on, once each.
fn each_total_once<'a>(replies: impl Iterator<Item = &'a Entry>) -> Verdict {
    let mut replies: Vec<_> = replies.map(|reply| &reply.counts).collect();
    replies.sort();
    for (counts, total) in replies.into_iter().zip(1..) {
        let is_total = !counts.is_empty() && counts.iter().all(|&(_, n)| n == total);
        ensure!(is_total, "the reply to increment {total} holds {counts:?}");
    }
    Ok(())
}

fn batches(trial: &mut Trial) -> Verdict {
    const EACH: i64 = 50;
    let both = apply(0, &[("a", Edit::Add(1)), ("b", Edit::Add(1))]);
    let replies: Vec<Vec<_>> = race(&mut racers(trial)?, |racer, _| {
        (0..EACH).map(|_| racer.send("a", both.clone())).collect()
    })?;
    let total = entry(0, 0, &[("a", RACERS * EACH), ("b", RACERS * EACH)]);
    same("the total", trial.send("a", Action::Read)?, &total)?;
    each_total_once(replies.iter().flatten())
}

fn swaps(trial: &mut Trial) -> Verdict {
    let mut racers = racers(trial)?;
    // Creating an entry and changing one are different paths in most stores.
    for name in (0..20).map(|n| n.to_string()) {
        let mut current = 0;
        for first in [10, 20, 30] {
            let replies = race(&mut racers, |racer, number| {
                racer.send(&name, swap(current, first + number, first + number))
            })?;
            let offers = replies.iter().zip(first..);
            let winners = offers.filter(|(reply, offer)| reply.version == *offer);
            let winners: Vec<Token> = winners.map(|(_, offer)| offer).collect();
            ensure!(winners.len() == 1, "{} swaps from version {current} won", winners.len());
            current = winners[0];
            for reply in replies.into_iter().chain([trial.send(&name, Action::Read)?]) {
                same("the entry after a race", reply, &entry(current, current, &[]))?;
            }
        }
    }
    Ok(())
}

fn generations(trial: &mut Trial) -> Verdict {
    let outcome = race(&mut racers(trial)?, |racer, number| {
        let mut seen = 0;
        for _ in 0..60 {
            let action = match number {
                0 => swap(seen, seen + 1, seen + 1),
                _ => apply(seen, &[(&format!("g{seen}"), Edit::Add(1))]),
            };
            let reply = racer.send("a", action)?;
            let is_swapped = number != 0 || reply.version == seen + 1;
            ensure!(is_swapped, "batches made a swap from {seen} lose: {reply:?}");
            seen = reply.generation;
            let is_own = reply.counts.iter().all(|(field, _)| *field == format!("g{seen}"));
            ensure!(is_own, "generation {seen} holds {:?}", reply.counts);
        }
        Ok(())
    });
    outcome.map(drop)
}

fn crossing_rounds(trial: &mut Trial) -> Verdict {
    // Enough for rounds to overlap, and few enough for a loaded server to answer in time.
    const ENTRIES: usize = 80;
    let rounds: Vec<Vec<_>> = race(&mut racers(trial)?, |racer, number| {
        let mut names = Vec::from_iter(0..ENTRIES);
        let is_reversed = number % 2 == 1;
        if is_reversed {
            names.reverse();
        }
        let round = |_| {
            let mut replies = racer.round(names.iter().map(|name| (name, count(0))))?;
            if is_reversed {
                replies.reverse();
            }
            Ok(replies)
        };
        (0..12).map(round).collect()
    })?;
    (0..ENTRIES).try_for_each(|n| each_total_once(rounds.iter().flatten().map(|round| &round[n])))
}
