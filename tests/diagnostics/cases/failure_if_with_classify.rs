use breaker_runtime::circuit_breaker;

#[circuit_breaker(failure_if = |_| true, classify = breaker_runtime::Outcome::of)]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
