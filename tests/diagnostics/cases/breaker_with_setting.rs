use breaker_runtime::circuit_breaker;

#[circuit_breaker(breaker = _breaker, threshold = 5)]
fn get(_breaker: &breaker_runtime::Breaker) -> Result<u32, String> {
    Ok(7)
}

fn main() {}
