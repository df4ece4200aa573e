use std::cell::RefCell;
use std::fmt::Display;

use breaker_runtime::circuit_breaker;

use crate::support::{
    Error, assert_down, assert_guarded, block_on, dependency, rejection, remote, send,
};

#[test]
fn early_returns_are_outcomes() {
    #[circuit_breaker]
    fn now(up: bool) -> Result<u32, Error> {
        if !up {
            return Err(Error::Down);
        }
        Ok(7)
    }
    #[circuit_breaker]
    async fn later(up: bool) -> Result<u32, Error> {
        loop {
            let Ok(value) = remote(up).await else {
                return Err(Error::Down);
            };
            if value > 0 {
                return Ok(value);
            }
        }
    }
    assert_guarded(now);
    assert_guarded(|up| send(later(up)));
}

#[test]
fn the_return_type_still_drives_inference_and_coercion() {
    #[circuit_breaker]
    fn boxed(up: bool) -> Result<Box<dyn Display>, Error> {
        if dependency(up)? == 0 {
            return Ok(Box::new("none"));
        }
        Ok(Box::new(7))
    }
    #[circuit_breaker]
    async fn boxed_async(up: bool) -> Result<Box<dyn Display>, Error> {
        if remote(up).await? == 0 {
            return Ok(Box::new("none"));
        }
        Ok(Box::new(7))
    }
    #[circuit_breaker]
    async fn collected(up: bool) -> Result<Vec<u32>, Error> {
        [remote(up).await].into_iter().collect()
    }
    assert_guarded(|up| Ok(boxed(up)?.to_string().parse().unwrap()));
    assert_guarded(|up| Ok(block_on(boxed_async(up))?.to_string().parse().unwrap()));
    assert_guarded(|up| Ok(send(collected(up))?[0]));
}

#[test]
fn inner_attributes_apply_to_the_function() {
    #[deny(unused_variables)]
    #[circuit_breaker]
    fn now(up: bool) -> Result<u32, Error> {
        //! Documented from inside.
        #![expect(unused_variables)]
        let unused = 1;
        dependency(up)
    }
    #[circuit_breaker]
    async fn later(up: bool, unused: u8) -> Result<u32, Error> {
        #![expect(unused_variables)]
        remote(up).await
    }
    assert_guarded(now);
    assert_guarded(|up| send(later(up, 0)));
}

#[test]
fn the_users_names_and_the_generated_ones_do_not_meet() {
    #[expect(dead_code)]
    mod hostile {
        use crate::support::{Error, dependency};

        struct Ok;
        struct Err;
        struct Some;
        struct None;
        struct Option;
        struct Box;
        struct Duration;
        mod core {}
        mod std {}
        mod breaker_runtime {}
        const SITE: u32 = 5;
        const __BREAKER_SITE: u32 = 0;

        #[::breaker_runtime::circuit_breaker(threshold = SITE, timeout = "1h", key = __breaker)]
        pub async fn get(__call: bool, __breaker: u32, __returns: u32) -> Result<u32, Error> {
            dependency(__call).map(|value| value + __breaker + __returns + __BREAKER_SITE)
        }
    }
    assert_guarded(|up| send(hostile::get(up, 0, 0)));
}

#[test]
fn a_recursion_is_one_call() {
    #[circuit_breaker(threshold = 3)]
    fn now(depth: u32, up: bool) -> Result<u32, Error> {
        if depth == 0 { dependency(up) } else { Ok(now(depth - 1, up)? + 1) }
    }
    #[circuit_breaker(threshold = 3)]
    async fn later(depth: u32, up: bool) -> Result<u32, Error> {
        if depth == 0 { remote(up).await } else { Ok(Box::pin(later(depth - 1, up)).await? + 1) }
    }
    assert_eq!(now(2, true).unwrap(), 9);
    (0..3).for_each(|_| assert_down(now(2, false)));
    rejection(now(0, true));
    assert_eq!(send(later(2, true)).unwrap(), 9);
    (0..3).for_each(|_| assert_down(send(later(2, false))));
    rejection(send(later(0, true)));
}

#[test]
fn two_attributes_make_two_breakers() {
    #[circuit_breaker(name = "stacked-inner", threshold = 1, key = host)]
    #[circuit_breaker(name = "stacked-outer", threshold = 3)]
    async fn get(host: &str, up: bool) -> Result<u32, Error> {
        remote(up).await
    }
    assert_down(send(get("a", false)));
    assert_eq!(rejection(send(get("a", true))).name(), "stacked-inner");
    assert_down(send(get("b", false)));
    assert_eq!(rejection(send(get("c", true))).name(), "stacked-outer");
}

#[test]
#[expect(clippy::await_holding_refcell_ref)]
fn a_guard_among_the_arguments_outlives_the_body() {
    #[circuit_breaker]
    fn now(cell: &RefCell<u8>, _guard: std::cell::RefMut<'_, u8>) -> Result<bool, Error> {
        Ok(cell.try_borrow().is_err())
    }
    #[circuit_breaker]
    async fn later(cell: &RefCell<u8>, _: std::cell::RefMut<'_, u8>) -> Result<bool, Error> {
        Ok(cell.try_borrow().is_err())
    }
    let cell = RefCell::new(0);
    assert!(now(&cell, cell.borrow_mut()).unwrap());
    assert!(block_on(later(&cell, cell.borrow_mut())).unwrap());
}

/// The editions differ in this order, and the user's edition has to decide it.
#[test]
fn temporaries_in_the_tail_drop_as_they_do_without_the_attribute() {
    type Log = RefCell<Vec<&'static str>>;
    struct Noted<'a>(&'a Log, &'static str);
    impl Noted<'_> {
        fn finish(&self) -> Result<(), Error> {
            Ok(())
        }
    }
    impl Drop for Noted<'_> {
        fn drop(&mut self) {
            self.0.borrow_mut().push(self.1);
        }
    }
    fn plain(log: &Log) -> Result<(), Error> {
        let _local = Noted(log, "local");
        Noted(log, "temporary").finish()
    }
    #[circuit_breaker]
    fn now(log: &Log) -> Result<(), Error> {
        let _local = Noted(log, "local");
        Noted(log, "temporary").finish()
    }
    #[circuit_breaker]
    async fn later(log: &Log) -> Result<(), Error> {
        let _local = Noted(log, "local");
        Noted(log, "temporary").finish()
    }
    let order = |call: fn(&Log) -> Result<(), Error>| {
        let log = Log::default();
        call(&log).unwrap();
        log.into_inner()
    };
    assert_eq!(order(now), order(plain));
    assert_eq!(order(|log| block_on(later(log))), order(plain));
}

#[test]
#[deny(unused)]
fn drop_sees_what_the_body_did_to_a_copy_field() {
    struct Transaction<'a> {
        rollbacks: &'a mut u32,
        open: bool,
    }
    impl Drop for Transaction<'_> {
        fn drop(&mut self) {
            *self.rollbacks += u32::from(self.open);
        }
    }
    impl Transaction<'_> {
        #[circuit_breaker]
        async fn commit(mut self, up: bool) -> Result<u32, Error> {
            let rows = remote(up).await?;
            self.open = false;
            Ok(rows)
        }
    }
    #[circuit_breaker]
    fn commit(mut transaction: Transaction<'_>, up: bool) -> Result<u32, Error> {
        let rows = dependency(up)?;
        transaction.open &= false;
        Ok(rows)
    }
    #[circuit_breaker]
    fn commit_second(
        (&mut Flag { up }, mut transaction): (&mut Flag, Transaction<'_>),
        #[cfg(any())] mut rows: Missing,
    ) -> impl std::future::Future<Output = Result<u32, Error>> {
        let rows = dependency(up);
        rows.is_err().clone_into(&mut transaction.open);
        std::future::ready(rows)
    }
    struct Flag {
        up: bool,
    }
    let rollbacks = &mut 0;
    assert_guarded(|up| commit(Transaction { rollbacks, open: true }, up));
    assert_guarded(|up| send(Transaction { rollbacks, open: true }.commit(up)));
    assert_eq!(*rollbacks, 12, "five failures and a rejection each");
    send(commit_second((&mut Flag { up: true }, Transaction { rollbacks, open: true }))).unwrap();
    assert_eq!(*rollbacks, 12);
}
