//! Tells failures that load causes from those that come anyway.

/// The share of failures that is taken for normal: at least, and at first and at most.
const NORMAL: (f32, f32) = (0.02, 0.3);

/// About how many outcomes the means rest on.
const MEMORY: f32 = 128.0;

/// A cumulative sum of the evidence that calls fail more often than those with little company do.
#[derive(Clone, Debug)]
pub(super) struct Bursts {
    /// The mean number of calls in flight.
    crowd: f32,
    /// The share of failures with less company than that, and how many outcomes it rests on.
    normal: f32,
    outcomes: f32,
    /// The log of the odds.
    evidence: f32,
}

impl Bursts {
    pub fn new() -> Self {
        Self { crowd: 1.0, normal: NORMAL.1, outcomes: 4.0, evidence: 0.0 }
    }

    /// Takes a call that began with `crowd` in flight, and returns whether it is a failure in a
    /// burst. A higher `limit` has more calls in which chance can make one.
    pub fn add(&mut self, has_failed: bool, crowd: f32, limit: f32) -> bool {
        let normal = self.normal.clamp(NORMAL.0, NORMAL.1);
        let bursting = normal.midpoint(1.0);
        let odds = if has_failed { bursting / normal } else { (1.0 - bursting) / (1.0 - normal) };
        self.evidence = (self.evidence + odds.ln()).max(0.0);

        self.crowd += (crowd - self.crowd) / 8.0;
        if crowd <= self.crowd.max(1.0) {
            self.outcomes = (self.outcomes + 1.0).min(MEMORY);
            self.normal += (f32::from(u8::from(has_failed)) - self.normal) / self.outcomes;
        }
        has_failed && self.evidence >= 5.0 + limit.max(1.0).ln()
    }

    pub fn clear(&mut self) {
        self.evidence = 0.0;
    }
}
