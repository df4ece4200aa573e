use std::sync::mpsc;

use breaker_runtime::__admin::{Admin, AdminError, Command};
use breaker_runtime::store::{Action, Connection, RedisStore, Reply, Request, Store, StoreError};
use breaker_runtime::{Origin, Reason, State};
use test_servers::{PATIENCE, Server};

use crate::rig::{RedisRig, assert_refused, becomes, fail, succeed, trip};

const ID: &str = "breaker:v1::db";

#[test]
fn a_force_holds_for_running_and_later_breakers_until_a_reset() {
    let rig = RedisRig::start();
    let breaker = rig.breaker("db");
    let (sender, events) = mpsc::channel();
    breaker.on_change(move |event| _ = sender.send((event.reason(), event.origin())));
    succeed(&breaker);
    rig.lists(&["db closed - - -"]);

    assert!(rig.run("open db").contains("forced-open"));
    let event = events.recv_timeout(PATIENCE);
    assert_eq!(event, Ok((Reason::Forced, Origin::Fleet)));
    assert!(breaker.try_acquire().is_err());
    assert_eq!(rig.0.run::<i64>(&["TTL", ID]), -1);
    drop(breaker);

    let later = rig.breaker("db");
    becomes(&later, State::Open, true);
    rig.run("close db");
    becomes(&later, State::Closed, true);
    (0..5).for_each(|_| fail(&later));

    rig.run("reset db");
    becomes(&later, State::Closed, false);
    assert!(rig.0.run::<i64>(&["TTL", ID]) > 24 * 3_600);
    trip(&later);
    rig.lists(&["db open * 2 of 2"]);
    rig.run("reset db");
    becomes(&later, State::Closed, false);
}

#[test]
fn a_timed_force_ends_by_itself() {
    let rig = RedisRig::start();
    let breaker = rig.breaker("db");
    let forced = rig.json("open db --for 10m --create");
    let left = forced[0]["time_left_seconds"].as_f64().unwrap();
    assert!((500.0..600.01).contains(&left), "{left}");
    becomes(&breaker, State::Open, true);

    rig.run("open db --for 300ms");
    becomes(&breaker, State::Closed, false);
    rig.lists(&["db closed - - -"]);
    assert_eq!(rig.json("show db")[0]["reason"], "the force ran out");
}

#[test]
fn an_order_for_an_unknown_name_writes_nothing() {
    let rig = RedisRig::start();
    for action in ["show", "watch", "open", "close", "reset"] {
        assert_refused(rig.ctl(action).arg("typo"), "has no breaker \"typo\"");
    }
    assert_eq!(rig.0.run::<u64>(&["DBSIZE"]), 0);
}

#[test]
fn an_order_outranks_a_record_from_a_clock_that_ran_ahead() {
    let rig = RedisRig::start();
    rig.plant(ID, "1 forced-open forced 8000000000000000 1 0 0 0 0 0 7 1");
    let breaker = rig.breaker("db");
    becomes(&breaker, State::Open, true);
    rig.run("reset db");
    becomes(&breaker, State::Closed, false);
    let record: String = rig.0.run(&["HGET", ID, "@record1"]);
    assert!(record.starts_with("1 closed reset 8000000000000001 "));
}

#[test]
fn a_corrupt_record_is_replaced_and_one_of_a_newer_format_is_not() {
    let rig = RedisRig::start();
    rig.plant("breaker:v1::corrupt", "1 nonsense");
    rig.plant("breaker:v1::newer", "2 whatever");
    rig.lists(&["corrupt unreadable - - -", "newer unreadable - - -"]);
    assert!(rig.run("show corrupt").contains("corrupt; a reset"));

    rig.run("reset corrupt");
    assert_refused(&mut rig.ctl("reset newer --create"), "newer format");
    rig.lists(&["corrupt closed - - -", "newer unreadable - - -"]);

    rig.0.run::<()>(&["SET", "breaker:v1::string", "theirs"]);
    assert_refused(&mut rig.ctl("open string"), "left as it is");
}

/// Lets another order in ahead of each of the first so many swaps.
struct Rival(RedisStore, usize);

impl Store for Rival {
    fn describe(&self) -> String {
        self.0.describe()
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        Ok(Box::new(Self(self.0.clone(), self.1)))
    }
}

impl Connection for Rival {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        if matches!(requests[0].action, Action::Swap(_)) && self.1 > 0 {
            self.1 -= 1;
            let target = Admin::target("db", None);
            let rival = Admin::connect(&self.0, "")?.order(&target, Command::Close(None));
            rival.unwrap();
        }
        self.0.connect()?.exchange(requests)
    }

    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.0.connect()?.list(prefix)
    }
}

#[test]
fn an_order_that_loses_its_swap_tries_again_but_not_for_ever() {
    let rig = RedisRig::start();
    let open_against = |rivals| {
        let store = Rival(RedisStore::new(&rig.0.url()).unwrap(), rivals);
        let mut admin = Admin::connect(&store, "").unwrap();
        admin.order(&Admin::target("db", None), Command::Open(None))
    };
    assert_eq!(open_against(3), Ok(()));
    rig.lists(&["db forced-open - - -"]);
    assert_eq!(open_against(usize::MAX), Err(AdminError::Contested));
    rig.lists(&["db forced-closed - - -"]);
}
