use std::time::Duration;

use crate::machine::time::nanos;
use crate::machine::{Counts, Time};

/// Outcomes over a sliding span of time. The newest bucket is still filling, so an outcome is
/// forgotten between nine tenths of the span and the whole span after it happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    /// The length of a bucket, in nanoseconds.
    step: i64,
    /// When the newest bucket ends.
    end: Time,
    /// Newest first.
    buckets: Box<[Counts]>,
}

impl Window {
    pub const BUCKETS: usize = 10;

    /// Its buckets last whole microseconds, so that a store can name them.
    pub fn over(span: Duration) -> Self {
        Self::new(nanos(span) / Self::BUCKETS as i64 / 1_000 * 1_000, Time(0))
    }

    /// An empty window with a bucket that ends at `end`.
    pub fn new(step: i64, end: Time) -> Self {
        Self { step, end, buckets: [Counts::default(); Self::BUCKETS].into() }
    }

    /// An empty window on the same grid, with only the buckets to remember `span`.
    pub fn recent(&self, span: Duration) -> Self {
        let buckets = (nanos(span) / self.step + 2).min(Self::BUCKETS as i64) as usize;
        Self { buckets: vec![Counts::default(); buckets].into(), ..*self }
    }

    pub fn step(&self) -> i64 {
        self.step
    }

    pub fn is_shorter_than(&self, span: Duration) -> bool {
        self.step < nanos(span) / Self::BUCKETS as i64
    }

    pub fn clear(&mut self) {
        self.buckets.fill(Counts::default());
    }

    pub fn add(&mut self, at: Time, counts: Counts) {
        let new = self.buckets_until(at);
        if new > 0 {
            self.end = Time(self.end.0.saturating_add(new.saturating_mul(self.step)));
            let new = new.min(self.buckets.len() as i64) as usize;
            self.buckets.rotate_right(new);
            self.buckets[..new].fill(Counts::default());
        }
        let behind = self.end.0.saturating_sub(at.0) - 1;
        let age = if behind < self.step { 0 } else { behind / self.step };
        if let Some(bucket) = usize::try_from(age).ok().and_then(|age| self.buckets.get_mut(age)) {
            *bucket = *bucket + counts;
        }
    }

    pub fn total(&self, now: Time) -> Counts {
        let live = (self.buckets.len() as i64 - self.buckets_until(now)).max(0) as usize;
        self.buckets[..live].iter().fold(Counts::default(), |sum, bucket| sum + *bucket)
    }

    /// When the bucket that holds `at` ends.
    pub fn end_of_bucket(&self, at: Time) -> Time {
        Time(at.0 - (at.0 - self.end.0).rem_euclid(self.step) + self.step)
    }

    /// Each bucket that holds something, with the moment in its middle.
    pub fn filled(&self) -> impl Iterator<Item = (Time, Counts)> {
        let middles = (0..).map(|age| Time(self.end.0 - age * self.step - self.step / 2));
        middles.zip(self.buckets.iter().copied()).filter(|(_, counts)| counts.calls() > 0)
    }

    /// How many buckets have begun after the newest one, by `now`.
    fn buckets_until(&self, now: Time) -> i64 {
        if now < self.end { 0 } else { now.0.saturating_sub(self.end.0) / self.step + 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: Counts = Counts::new(0, 1);

    #[test]
    fn a_bucket_holds_its_first_moment_and_not_its_end_also_for_late_outcomes() {
        let mut window = Window::new(100, Time(0));
        for at in [300, 399, 299, 200, 100, -600, -601] {
            window.add(Time(at), ONE);
        }
        let filled: Vec<_> =
            window.filled().map(|(middle, counts)| (middle.0, counts.failures)).collect();
        assert_eq!(filled, [(350, 2), (250, 2), (150, 1), (-550, 1)]);
        assert_eq!(
            [399, 299, 100, 400].map(|at| window.end_of_bucket(Time(at)).0),
            [400, 300, 200, 500]
        );
    }

    #[test]
    fn a_recent_window_remembers_its_span_wherever_in_a_bucket_that_began() {
        let mut window = Window::new(100, Time(0)).recent(Duration::from_nanos(250));
        window.add(Time(99), ONE);
        assert_eq!([349, 400].map(|now| window.total(Time(now)).failures), [1, 0]);
    }

    #[test]
    fn there_is_no_rate_without_calls() {
        assert_eq!(
            [Counts::new(3, 1), Counts::default()].map(|counts| counts.failure_rate()),
            [Some(0.25), None]
        );
    }
}
