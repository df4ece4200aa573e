//! The call that every breaker guards, and the loops that repeat it.

use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use breaker_runtime::CircuitBreakerError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Down,
    Rejected,
}

impl From<CircuitBreakerError> for Fault {
    #[inline]
    fn from(error: CircuitBreakerError) -> Self {
        rejected(error)
    }
}

/// Makes sure that a breaker really builds its error.
pub fn rejected<E>(error: E) -> Fault {
    black_box(&error);
    Fault::Rejected
}

pub type Reply = Result<u64, Fault>;

/// One call's arguments.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// Spread evenly, to pick a key by.
    pub dice: u32,
    pub fails: bool,
}

impl Job {
    #[inline(always)]
    pub fn pick(self, from: &[String]) -> &String {
        &from[((u64::from(self.dice) * from.len() as u64) >> 32) as usize]
    }
}

#[inline(never)]
pub fn work(job: Job) -> Reply {
    if job.fails { Err(Fault::Down) } else { Ok(job.dice.into()) }
}

pub async fn work_async(job: Job) -> Reply {
    work(job)
}

/// What the calls of a scenario do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Traffic {
    Successes,
    /// Every tenth call fails.
    SomeFailures,
    /// The breaker is open.
    Rejections,
}

/// One thread's share of a round. The count of calls is a multiple of ten.
#[derive(Clone, Copy)]
pub struct Share {
    pub calls: u64,
    pub traffic: Traffic,
    pub thread: u32,
}

/// Deals a share's jobs, and checks their results.
pub struct Dealer {
    share: Share,
    dice: u32,
    until_failure: u64,
    failed: u64,
    rejected: u64,
}

impl Dealer {
    pub fn new(share: Share) -> Self {
        let until_failure =
            black_box(if share.traffic == Traffic::SomeFailures { 10 } else { u64::MAX });
        Self {
            share,
            dice: share.thread.wrapping_mul(0x85EB_CA6B),
            until_failure,
            failed: 0,
            rejected: 0,
        }
    }

    #[inline(always)]
    pub fn deal(&mut self) -> Job {
        self.dice = self.dice.wrapping_add(0x9E37_79B9);
        self.until_failure -= 1;
        let fails = self.until_failure == 0;
        if fails {
            self.until_failure = 10;
        }
        Job { dice: self.dice, fails }
    }

    #[inline(always)]
    pub fn collect(&mut self, reply: Reply) {
        match reply {
            Ok(value) => _ = black_box(value),
            Err(Fault::Down) => self.failed += 1,
            Err(Fault::Rejected) => self.rejected += 1,
        }
    }

    pub fn check(self) {
        let expected = match self.share.traffic {
            Traffic::Successes => (0, 0),
            Traffic::SomeFailures => (self.share.calls / 10, 0),
            Traffic::Rejections => (0, self.share.calls),
        };
        assert_eq!((self.failed, self.rejected), expected, "failed and rejected calls");
    }
}

#[inline(always)]
pub fn repeat(share: Share, mut call: impl FnMut(Job) -> Reply) {
    let mut dealer = Dealer::new(share);
    for _ in 0..share.calls {
        let reply = call(dealer.deal());
        dealer.collect(reply);
    }
    dealer.check();
}

/// One task awaits all the calls, as a server's would.
#[inline(always)]
pub async fn repeat_async<F: Future>(
    share: Share,
    call: impl Fn(Job) -> F,
    reply: impl Fn(F::Output) -> Reply,
) {
    let mut dealer = Dealer::new(share);
    for _ in 0..share.calls {
        let output = call(dealer.deal()).await;
        dealer.collect(reply(output));
    }
    dealer.check();
}

/// An executor that costs nothing.
#[inline(always)]
pub fn spin_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}
