//! Scores the decisions of each breaker in simulated incidents.
//!
//! It reports the held-out incidents. `--tuning` takes the other set, `--ours` leaves out the peers,
//! and `--chart FILE` draws the result as an SVG.

mod clock;
mod contenders;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::thread;

use breaker_benches::chart::{self, Bar, Group};
use test_incidents::{Guard, Incident, NoBreaker, Score};

use crate::contenders::{Contender, Setting};

/// The best setting of a grid is picked on one seed, and all that is reported is the mean of these.
const SEEDS: u64 = 10;

struct Bench {
    incidents: Vec<Incident>,
    first_seed: u64,
}

/// A breaker's score in each incident.
struct Row {
    name: &'static str,
    setting: String,
    scores: Vec<Score>,
}

impl Row {
    fn mean(&self) -> Score {
        Score::mean(self.scores.iter().copied())
    }
}

impl Bench {
    fn scores<G: Guard>(&self, seeds: u64, make: impl Fn() -> G + Sync) -> Vec<Score> {
        let (next, scores) =
            (AtomicUsize::new(0), Mutex::new(vec![Score::default(); self.incidents.len()]));
        let work = || {
            let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for place in places.take_while(|place| *place < self.incidents.len()) {
                let seed = |n| self.first_seed + 100 * place as u64 + n;
                let score =
                    Score::mean((0..seeds).map(|n| self.incidents[place].run(seed(n), make())));
                scores.lock().unwrap_or_else(PoisonError::into_inner)[place] = score;
            }
        };
        let threads = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
        scores.into_inner().unwrap()
    }

    fn row(&self, name: &'static str, setting: &Setting) -> Row {
        Row { name, setting: setting.label.clone(), scores: self.scores(SEEDS, || setting.make()) }
    }

    /// Its default, and its best single setting on these very incidents.
    fn default_and_best(&self, Contender { name, settings }: Contender) -> [Row; 2] {
        eprintln!("{name}: {} settings", settings.len());
        let regret = |it: &Setting| Score::mean(self.scores(1, || it.make())).regret();
        let regrets = settings.iter().map(|it| (regret(it), it));
        let (_, best) = regrets.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        [self.row(name, &settings[0]), self.row(name, best)]
    }

    /// For each kind of incident: the regret of `adaptive` on each stage, and the others' means.
    fn print_incidents(&self, adaptive: &Row, others: &[&Row]) {
        let stages = self.incidents.iter().filter(|it| it.name == self.incidents[0].name);
        let stages = Vec::from_iter(stages.map(|it| it.stage));
        print!("\n{:<33}", "adaptive (no breaker)");
        stages.iter().for_each(|it| print!("{:>15}", format!("{}/s {}s", it.rate, it.latency)));
        [adaptive].iter().chain(others).for_each(|row| print!(" {:>10.10}", row.name));
        for first in (0..self.incidents.len()).step_by(stages.len()) {
            let places = first..first + stages.len();
            print!("\n{:<33}", self.incidents[first].name);
            for place in places.clone() {
                let [ours, none] = [adaptive, others[0]].map(|row| row.scores[place].regret());
                let mark = if ours >= 10.0 || ours > none + 1.0 { "!" } else { "" };
                print!("{:>15}", format!("{mark}{ours:.1} ({none:.1})"));
            }
            for row in [adaptive].iter().chain(others) {
                print!(" {:>10.1}", Score::mean(row.scores[places.clone()].to_vec()).regret());
            }
            if self.incidents[first].fault.is_overload() {
                print!("\n{:<33}", "  % of capacity served");
                places.for_each(|place| print!("{:>15.0}", adaptive.scores[place].served));
            }
        }
        println!(
            "\n`!` marks a regret of 10 or more, or one that is over 1 worse than no breaker's."
        );
    }
}

fn main() {
    clock::check();
    let words = Vec::from_iter(std::env::args().skip(1));
    let has = |flag: &str| words.iter().position(|word| word == flag);
    let bench = match has("--tuning") {
        Some(_) => Bench { incidents: test_incidents::tuning(), first_seed: 0 },
        None => Bench { incidents: test_incidents::held_out(), first_seed: 2_000_000 },
    };
    let adaptive = contenders::adaptive();
    let adaptive = bench.row(adaptive.name, &adaptive.settings[0]);
    let none = Row {
        name: "no breaker",
        setting: String::new(),
        scores: bench.scores(SEEDS, || NoBreaker),
    };
    let tuned = [contenders::our_fixed_policies()].into_iter().chain(contenders::peers());
    let tuned = tuned.filter(|_| has("--ours").is_none());
    let mut pairs = Vec::from_iter(tuned.map(|contender| bench.default_and_best(contender)));
    pairs.sort_by(|a, b| a[1].mean().regret().total_cmp(&b[1].mean().regret()));

    let best = pairs.iter().map(|[_, best]| best);
    bench.print_incidents(&adaptive, &Vec::from_iter([&none].into_iter().chain(best)));
    println!("\n{:<24}{:>7}{:>7}{:>8}{:>7}  setting", "", "regret", "lost", "doomed", "worst");
    for row in [&adaptive].into_iter().chain(pairs.iter().flatten()).chain([&none]) {
        let (mean, worst) = (row.mean(), row.scores.iter().map(Score::regret).fold(0.0, f64::max));
        let Row { name, setting, .. } = row;
        println!(
            "{name:<24}{:>7.1}{:>7.1}{:>8.1}{worst:>7.1}  {setting}",
            mean.regret(),
            mean.lost,
            mean.doomed
        );
    }

    if let Some(flag) = has("--chart") {
        let bar = |row: &Row, note: &str| {
            let value = row.mean().regret();
            Bar { value, label: format!("{value:.1} {note}"), is_ours: row.name == adaptive.name }
        };
        let single = |row: &Row| Group { title: row.name.into(), bars: vec![bar(row, "")] };
        let pair = |[default, best]: &[Row; 2]| Group {
            title: best.name.into(),
            bars: vec![bar(best, "at its best setting"), bar(default, "at its defaults")],
        };
        let groups =
            [single(&adaptive)].into_iter().chain(pairs.iter().map(pair)).chain([single(&none)]);
        let title =
            "Good calls lost and doomed calls sent, for each 100 calls, in simulated incidents";
        std::fs::write(&words[flag + 1], chart::draw(title, &Vec::from_iter(groups))).unwrap();
    }
}
