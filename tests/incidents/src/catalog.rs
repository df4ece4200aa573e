//! The two sets of incidents.

use crate::incident::Fault::{self, *};
use crate::incident::Shape::{self, *};
use crate::incident::{Incident, Stage};

/// A name, a fault, and whether the timeout is outside the breaker.
type Kind = (&'static str, Fault, bool);

const fn stage(rate: f64, latency: f64, shape: Shape, timeout: f64) -> Stage {
    Stage { rate, latency, shape, timeout }
}

/// The incidents on which the constants of `adaptive` were chosen.
pub fn tuning() -> Vec<Incident> {
    let mut all = [first_tuning_set(), second_tuning_set()].concat();
    let names = Vec::from_iter(all.iter().map(|it| it.name));
    all.sort_by_key(|it| names.iter().position(|name| *name == it.name));
    all
}

fn first_tuning_set() -> Vec<Incident> {
    let stages = [
        stage(5.0, 0.02, Even, 1.0),
        stage(50.0, 0.02, Exponential, 1.0),
        stage(500.0, 0.02, LongTailed(0.5), 1.0),
        stage(1_000.0, 0.001, Exponential, 0.2),
        stage(50.0, 0.5, TwoHumped(0.05), 10.0),
        stage(2.0, 20.0, Even, 120.0),
    ];
    let kinds = [
        ("background errors", Background(0.05), false),
        ("callers hang up", Impatience(0.3), true),
        ("slower, and in time", Slow(10.0), false),
        ("refuses", Refuses, false),
        ("hangs, timeout inside", Hangs, false),
        ("hangs, timeout outside", Hangs, true),
        ("blips", Blips { length: 0.3, period: 5.0 }, false),
        ("some calls fail", Errors(0.3), false),
        ("some calls hang", SomeHang(0.2), false),
        ("most calls fail", Errors(0.85), false),
        ("capacity falls", Shrinks(0.5), false),
        ("capacity falls, timeout outside", Shrinks(0.4), true),
        ("capacity falls, and it sheds", Sheds(0.4), false),
        ("demand surges", Surge(3.0), false),
        ("cold cache", ColdCache { capacity: 0.3, crashes: false }, false),
        ("crashes under a stampede", ColdCache { capacity: 0.4, crashes: true }, false),
        ("back slower", BackSlower(10.0), false),
        ("back flakier", BackFlakier(0.3), false),
    ];
    each_on_each(&kinds, &stages)
}

fn second_tuning_set() -> Vec<Incident> {
    let stages = [
        stage(5.0, 0.04, LongTailed(0.4), 2.0),
        stage(50.0, 0.03, TwoHumped(0.1), 1.5),
        stage(500.0, 0.012, Exponential, 0.75),
        stage(1_500.0, 0.001, LongTailed(0.8), 0.1),
        stage(50.0, 0.25, LongTailed(0.7), 5.0),
        stage(5.0, 20.0, LongTailed(0.3), 90.0),
    ];
    let kinds = [
        ("background errors", Background(0.1), false),
        ("callers hang up", Impatience(0.5), true),
        ("slower, and in time", Slow(8.0), true),
        ("refuses", Refuses, true),
        ("hangs, timeout inside", Hangs, false),
        ("hangs, timeout outside", Hangs, true),
        ("blips", Blips { length: 0.15, period: 3.0 }, false),
        ("some calls fail", Errors(0.3), true),
        ("some calls hang", SomeHang(0.3), true),
        ("most calls fail", Errors(0.85), true),
        ("capacity falls", Shrinks(0.33), false),
        ("capacity falls, timeout outside", Shrinks(0.5), true),
        ("capacity falls, and it sheds", Sheds(0.35), false),
        ("demand surges", Surge(2.0), true),
        ("cold cache", ColdCache { capacity: 0.25, crashes: false }, true),
        ("crashes under a stampede", ColdCache { capacity: 0.3, crashes: true }, false),
        ("back slower", BackSlower(7.0), true),
        ("back flakier", BackFlakier(0.25), false),
    ];
    each_on_each(&kinds, &stages)
}

/// The incidents that are reported. No constant was chosen on them.
pub fn held_out() -> Vec<Incident> {
    let stages = [
        stage(5.0, 0.03, Exponential, 2.0),
        stage(50.0, 0.015, LongTailed(0.6), 1.0),
        stage(500.0, 0.025, TwoHumped(0.08), 1.2),
        stage(1_200.0, 0.001, Even, 0.15),
        stage(50.0, 0.35, Exponential, 8.0),
        stage(5.0, 20.0, Even, 100.0),
    ];
    let kinds = [
        ("background errors", Background(0.08), true),
        ("callers hang up", Impatience(0.4), true),
        ("slower, and in time", Slow(10.0), true),
        ("refuses", Refuses, false),
        ("hangs, timeout inside", Hangs, false),
        ("hangs, timeout outside", Hangs, true),
        ("blips", Blips { length: 0.2, period: 4.0 }, true),
        ("some calls fail", Errors(0.3), false),
        ("some calls hang", SomeHang(0.25), false),
        ("most calls fail", Errors(0.85), false),
        ("capacity falls", Shrinks(0.45), false),
        ("capacity falls, timeout outside", Shrinks(0.35), true),
        ("capacity falls, and it sheds", Sheds(0.45), true),
        ("demand surges", Surge(2.5), false),
        ("cold cache", ColdCache { capacity: 0.35, crashes: false }, false),
        ("crashes under a stampede", ColdCache { capacity: 0.35, crashes: true }, true),
        ("back slower", BackSlower(9.0), false),
        ("back flakier", BackFlakier(0.3), true),
    ];
    each_on_each(&kinds, &stages)
}

fn each_on_each(kinds: &[Kind], stages: &[Stage]) -> Vec<Incident> {
    let on_each = |&(name, fault, is_timeout_outside): &Kind| {
        stages.iter().map(move |&stage| Incident { name, fault, stage, is_timeout_outside })
    };
    kinds.iter().flat_map(on_each).collect()
}
