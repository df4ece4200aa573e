//! Blocks on an async driver, so that a timeout can end any wait.

use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};

use super::{IO_TIMEOUT, StoreError};

/// TCP, TLS, a login and a look at the schema take about ten round trips between them.
pub(super) const OPEN_TIMEOUT: Duration = IO_TIMEOUT.saturating_mul(3);

/// How long a subscription waits for an announcement.
pub(super) const QUIET: Duration = Duration::from_millis(500);

/// How long a dropped driver may take to release what it holds on the server.
const FAREWELL: Duration = Duration::from_millis(100);

/// A driver's handle and a private runtime.
pub(super) struct Blocking<T>(Option<(T, Tasks)>);

impl<T> Blocking<T> {
    /// The driver's tasks run on the calling thread, and only during [`run`](Self::run).
    pub(super) fn open(
        limit: Duration,
        opening: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<Self, StoreError> {
        Self::open_on(&mut Builder::new_current_thread(), limit, opening)
    }

    pub(super) fn open_on(
        runtime: &mut Builder,
        limit: Duration,
        opening: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<Self, StoreError> {
        let runtime = runtime.thread_name("breaker-driver").enable_all().build();
        let tasks = Tasks(Some(runtime.map_err(StoreError::new)?));
        let handle = tasks.runtime().block_on(within(limit, opening))?;
        Ok(Self(Some((handle, tasks))))
    }

    pub(super) fn run<R>(&mut self, work: impl AsyncFnOnce(&mut T) -> R) -> R {
        let (handle, tasks) = self.0.as_mut().expect("only a drop takes it");
        tasks.runtime().block_on(work(handle))
    }
}

impl<T> Drop for Blocking<T> {
    fn drop(&mut self) {
        let Some((handle, tasks)) = self.0.take() else {
            return;
        };
        let metrics = tasks.runtime().metrics();
        tasks.runtime().block_on(async {
            drop(handle);
            let finished = async {
                while metrics.num_alive_tasks() > 0 {
                    sleep(Duration::from_millis(1)).await;
                }
            };
            let _ = timeout(FAREWELL, finished).await;
        });
    }
}

/// A runtime that does not wait, when it is dropped, for a DNS look-up that hangs.
struct Tasks(Option<Runtime>);

impl Tasks {
    fn runtime(&self) -> &Runtime {
        self.0.as_ref().expect("only a drop takes it")
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// Gives up on `work` after `limit`.
pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    let late = |_| StoreError::new(format_args!("no answer within {limit:?}"));
    timeout(limit, work).await.map_err(late)?
}
