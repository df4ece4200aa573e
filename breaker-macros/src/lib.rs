//! The `#[circuit_breaker]` attribute. Use it through `breaker-runtime`.
