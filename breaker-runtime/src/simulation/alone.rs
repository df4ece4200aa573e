//! One process alone decides as in memory, whatever its store does.

use std::time::Duration;

use super::node::Line;
use super::world::World;
use super::{ADAPTIVE, BY_RATE, IN_A_ROW, ms, seeds};
use crate::breaker::{Breaker, Shared};
use crate::machine::{Config, Outcome};
use crate::test_util::memory_store::Table;

fn fault(world: &mut World, backup: &mut Table) {
    match world.rng.u8(..12) {
        0 => world.wipe(),
        1 => *backup = world.table.clone(),
        2 => world.table = backup.clone(),
        3 => world.store_epoch -= Duration::from_secs(world.rng.u64(..100)),
        4 => world.store_epoch += Duration::from_secs(world.rng.u64(..100)),
        5 => world.nodes[0].delay = ms(world.rng.choice([1, 1, 60, 200, 700, 1_200]).unwrap()),
        6..=8 => {
            let lines = [Line::Refused, Line::Cut, Line::Deaf, Line::ReadOnly, Line::Picky];
            world.nodes[0].line = world.rng.choice(lines).unwrap();
        }
        _ => world.nodes[0].line = Line::Fine,
    }
}

#[test]
fn each_call_gets_the_answer_that_it_would_get_in_memory() {
    let in_window = Config { window: Some(ms(4_000)), ..IN_A_ROW };
    let policies = [IN_A_ROW, Config { window: Some(ms(4_000)), ..BY_RATE }, in_window, ADAPTIVE];
    for seed in 0..seeds(160) {
        let (policy, is_keyed) = (policies[seed as usize % 4], seed / 4 % 2 == 1);
        // A shared key times more of its calls than one in memory, and `adaptive` goes by their times.
        let is_keyed = is_keyed && policy != ADAPTIVE;
        let probes = Some(1 + seed as u32 / 8 % 2).filter(|_| policy != ADAPTIVE);
        let config = Config { timeout: Some(ms(2_000)), probes, ..policy };
        let (mut world, mut backup) = (World::seeded(1, config, seed), Table::default());
        let clock = world.nodes[0].client().clock.clone();
        let in_memory =
            Breaker::new(Shared::new("in memory".into(), clock, None), config.validate().unwrap());
        let shared = if is_keyed { world.breaker(0).key("eu") } else { world.breaker(0) };
        let mut failing = 0.0;
        for call in 0..600 {
            if world.rng.u8(..10) == 0 {
                fault(&mut world, &mut backup);
            }
            if call % 30 == 0 {
                failing = world.rng.choice([0.0, 0.3, 0.7, 1.0]).unwrap();
            }
            let outcome = match world.rng.f64() {
                chance if chance < failing => Outcome::Failure,
                _ if world.rng.u8(..8) == 0 => Outcome::Ignored,
                _ if world.rng.u8(..60) == 0 => Outcome::RetryAfter(ms(world.rng.u64(..5_000))),
                _ => Outcome::Success,
            };
            // The call in memory is made when the shared one has done its waiting.
            let answer = world.admit_on(&shared);
            let expected = world.admit_on(&in_memory);
            assert_eq!(
                answer.as_ref().err().map(|it| it.retry_after()),
                expected.as_ref().err().map(|it| it.retry_after()),
                "seed {seed}, call {call}"
            );
            let (latency, pause) =
                (world.rng.u64(..30), world.rng.choice([0, 1, 20, 300, 300, 1_100]));
            world.run(ms(if call % 199 == 198 { 11_000 } else { latency }));
            [answer, expected].into_iter().flatten().for_each(|permit| permit.end(outcome));
            world.run(ms(pause.unwrap()));
        }
    }
}
