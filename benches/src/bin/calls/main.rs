//! Times a call through each interface, beside the peers and the bare call.
//!
//! Arguments pick the scenarios whose titles contain them. With `--chart FILE` it also draws the
//! main scenarios as an SVG.

mod extras;
mod ours;
mod peers;
mod scenarios;

use breaker_benches::chart::{self, Bar, Group};
use breaker_benches::race::{Contender, Side, race};
use breaker_benches::work::Traffic;

pub struct Scenario {
    title: String,
    traffic: Traffic,
    /// The thread counts, each with the ratio that it aims for.
    runs: Vec<(u32, Option<f64>)>,
    contenders: Box<dyn FnOnce() -> Vec<Contender>>,
}

impl Scenario {
    fn new(
        title: &str,
        traffic: Traffic,
        contenders: impl FnOnce() -> Vec<Contender> + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            traffic,
            runs: vec![(1, None), (2, None)],
            contenders: Box::new(contenders),
        }
    }

    fn aiming_for(self, [one, two]: [f64; 2]) -> Self {
        Self { runs: vec![(1, Some(one)), (2, Some(two))], ..self }
    }

    fn on_threads(self, threads: u32) -> Self {
        Self { runs: vec![(threads, None)], ..self }
    }

    /// Prints its table, and returns the result at one thread.
    fn run(self) -> Option<Group> {
        let contenders = (self.contenders)();
        let times: Vec<_> = self
            .runs
            .iter()
            .map(|(threads, _)| race(&contenders, self.traffic, *threads))
            .collect();
        let of_side = |side, run: usize| {
            contenders.iter().zip(times[run].clone()).filter(move |(c, _)| c.side == side)
        };
        let fastest_peer = |run| of_side(Side::Peer, run).min_by(|a, b| a.1.total_cmp(&b.1));

        print!("\n{:<44}", self.title);
        for (threads, target) in &self.runs {
            let target = target.map(|ratio| format!(", target {ratio}x")).unwrap_or_default();
            print!(
                "{:<30}",
                format!("{threads} thread{}{target}", if *threads == 1 { "" } else { "s" })
            );
        }
        for (place, contender) in contenders.iter().enumerate() {
            print!("\n  {:<38}", contender.name);
            for (run, (_, target)) in self.runs.iter().enumerate() {
                let nanos = times[run][place];
                let ratio = fastest_peer(run)
                    .filter(|_| contender.side == Side::Ours)
                    .map(|(_, peer)| peer / nanos);
                let missed = if ratio.zip(*target).is_some_and(|(ratio, target)| ratio < target) {
                    " MISSED"
                } else {
                    ""
                };
                print!(
                    "{nanos:>9.1} ns {:<17}",
                    ratio.map(|ratio| format!("{ratio:>6.1}x{missed}")).unwrap_or_default()
                );
            }
        }
        println!();

        let (peer, theirs) = fastest_peer(0).filter(|_| self.runs[0].1.is_some())?;
        let ours = of_side(Side::Ours, 0).map(|(_, nanos)| nanos).fold(0.0, f64::max);
        let peer = peer.name.split(',').next()?;
        let bars = [(ours, ""), (theirs, peer)].map(|(value, name)| Bar {
            value,
            label: format!("{value:.1} ns {name}"),
            is_ours: name.is_empty(),
        });
        Some(Group { title: self.title, bars: bars.into() })
    }
}

fn main() {
    let mut filters: Vec<String> = std::env::args().skip(1).collect();
    let chart = filters
        .iter()
        .position(|word| word == "--chart")
        .map(|at| filters.drain(at..=at + 1).nth(1).unwrap());
    let is_wanted = |scenario: &Scenario| {
        filters.is_empty() || filters.iter().any(|part| scenario.title.contains(part))
    };
    // Started from a pinned thread, its workers would share one core.
    std::sync::LazyLock::force(&peers::TOKIO);
    let redis = std::rc::Rc::default();
    let scenarios = scenarios::all(&redis).into_iter().chain(extras::all(&redis));
    let rows: Vec<_> = scenarios.filter(is_wanted).filter_map(Scenario::run).collect();
    if let Some(file) = chart {
        let title = "Time for a call on one thread: our slowest interface, and the fastest peer";
        std::fs::write(file, chart::draw(title, &rows)).unwrap();
    }
}
