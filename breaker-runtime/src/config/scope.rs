//! A private set of breakers, which a test puts in place of the process's.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, MutexGuard};

use parking_lot::Mutex;
use tokio::runtime::{Handle, Id};

use crate::breaker::Breaker;
use crate::clock::Clock;

/// How many scopes are in force, so that a process without any need not look for one.
static ENTERED: AtomicUsize = AtomicUsize::new(0);
static BY_RUNTIME: Mutex<Vec<(Id, Arc<Scope>)>> = Mutex::new(Vec::new());

thread_local!(static BY_THREAD: RefCell<Vec<Arc<Scope>>> = const { RefCell::new(Vec::new()) });

#[derive(Debug)]
pub(crate) struct Scope {
    pub id: u64,
    pub clock: Clock,
    /// The breakers of annotated functions, by the address of what declares each.
    annotated: Mutex<BTreeMap<usize, &'static Breaker>>,
}

impl Scope {
    pub fn new(clock: Clock) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self { id: NEXT_ID.fetch_add(1, SeqCst), clock, annotated: Mutex::default() })
    }

    /// The one that is in force here.
    #[inline]
    pub fn current() -> Option<Arc<Self>> {
        (ENTERED.load(SeqCst) > 0).then(find).flatten()
    }

    /// It is leaked, as a site returns a `&'static Breaker` and a task can outlive the scope.
    pub fn annotated(&self, address: usize, build: impl FnOnce() -> Breaker) -> &'static Breaker {
        self.annotated.lock().entry(address).or_insert_with(|| Box::leak(Box::new(build())))
    }

    /// Puts it in force on this thread, and on every thread of `runtime`.
    pub fn enter(self: &Arc<Self>, runtime: Option<Id>) -> Entered {
        ENTERED.fetch_add(1, SeqCst);
        BY_THREAD.with_borrow_mut(|scopes| scopes.push(Arc::clone(self)));
        BY_RUNTIME.lock().extend(runtime.map(|runtime| (runtime, Arc::clone(self))));
        Entered(Arc::clone(self), runtime, PhantomData)
    }
}

/// Keeps a scope in force. It has to be dropped on its thread, but others may borrow it.
#[derive(Debug)]
pub(crate) struct Entered(pub Arc<Scope>, Option<Id>, PhantomData<MutexGuard<'static, ()>>);

impl Drop for Entered {
    fn drop(&mut self) {
        let is_this = |scope: &Arc<Scope>| Arc::ptr_eq(scope, &self.0);
        BY_RUNTIME.lock().retain(|(_, scope)| self.1.is_none() || !is_this(scope));
        BY_THREAD.with_borrow_mut(|all| all.iter().rposition(is_this).map(|it| all.remove(it)));
        ENTERED.fetch_sub(1, SeqCst);
    }
}

fn find() -> Option<Arc<Scope>> {
    BY_THREAD.try_with(|scopes| scopes.borrow().last().cloned()).ok().flatten().or_else(|| {
        let runtime = Handle::try_current().ok()?.id();
        BY_RUNTIME.lock().iter().rfind(|(id, _)| *id == runtime).map(|(_, scope)| Arc::clone(scope))
    })
}
