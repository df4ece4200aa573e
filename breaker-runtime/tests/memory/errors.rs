use std::error::Error;
use std::io;

use breaker_runtime::store::StoreError;
use breaker_runtime::{Breaker, CircuitBreakerError};

const TEXT: &str = "payments: The circuit is now open and is not allowing calls.";

#[derive(Debug, thiserror::Error)]
enum Own {
    #[error("unavailable")]
    Breaker(#[from] CircuitBreakerError),
}

fn rejection<E: From<CircuitBreakerError>>() -> E {
    let breaker = Breaker::builder("payments").build().unwrap();
    breaker.force_open();
    breaker.call(|| Ok(())).err().unwrap()
}

#[test]
fn a_rejection_converts_into_the_common_error_types() {
    assert_eq!(rejection::<String>(), TEXT);
    assert_eq!(rejection::<Box<dyn Error>>().to_string(), TEXT);
    assert_eq!(rejection::<Box<dyn Error + Send + Sync>>().to_string(), TEXT);
    assert_eq!(rejection::<anyhow::Error>().to_string(), TEXT);
    assert_eq!(rejection::<eyre::Report>().to_string(), TEXT);
    assert_eq!(rejection::<io::Error>().to_string(), TEXT);
    let plain = rejection::<CircuitBreakerError>();
    assert_eq!((plain.name(), plain.is_rejection(), plain.is_timeout()), ("payments", true, false));
}

#[test]
fn a_rejection_is_found_under_any_wrapping() {
    let wrapped = anyhow::Error::from(io::Error::other(rejection::<Own>())).context("charging");
    assert_eq!(CircuitBreakerError::find(wrapped.as_ref()).unwrap().name(), "payments");
    assert!(CircuitBreakerError::find(&io::Error::other("down")).is_none());
}

#[test]
fn a_name_and_a_servers_words_stay_text() {
    let text = "Ann's\u{1b}[2J\u{202e} 支付";
    let breaker = Breaker::builder(text).build().unwrap();
    breaker.force_open();
    let escaped = r"Ann's\u{1b}[2J\u{202e} 支付";
    assert!(breaker.try_acquire().unwrap_err().to_string().starts_with(escaped));

    let error = StoreError::new(format!("{text}\nagain"));
    assert_eq!(error.to_string(), format!("{escaped} again"));
    assert_eq!(StoreError::new(&error), error);
}
