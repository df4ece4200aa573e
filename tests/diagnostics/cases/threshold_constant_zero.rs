use breaker_runtime::circuit_breaker;

const LIMIT: u32 = 1;

#[circuit_breaker(threshold = LIMIT - 1)]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
