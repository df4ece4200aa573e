//! The `crate` option. Nothing here is named `breaker_runtime`.
#![cfg(test)]

mod facade {
    pub use fuse as breakers;
}

#[track_caller]
fn assert_opens(call: impl Fn() -> Result<(), String>) {
    assert_eq!(call().unwrap_err(), "down");
    assert!(call().unwrap_err().contains("The circuit is now open"));
}

#[test]
fn a_renamed_dependency_is_found() {
    #[fuse::circuit_breaker(crate = fuse, threshold = 1, key = 1, failure_if = |_| true)]
    fn bare() -> Result<(), String> {
        Err("down".into())
    }
    #[fuse::circuit_breaker(crate = "::fuse", threshold = 1)]
    async fn quoted() -> Result<(), String> {
        Err("down".into())
    }
    assert_opens(bare);
    assert_opens(|| futures_util::FutureExt::now_or_never(quoted()).unwrap());
}

#[test]
fn a_re_exported_dependency_is_found_from_a_macro() {
    macro_rules! guarded {
        ($item:item) => {
            #[$crate::facade::breakers::circuit_breaker(crate = $crate::facade::breakers, threshold = 1)]
            $item
        };
    }
    guarded! {
        fn get() -> Result<(), String> {
            Err("down".into())
        }
    }
    assert_opens(get);
}
