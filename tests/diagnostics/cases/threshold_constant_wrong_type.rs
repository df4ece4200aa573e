use breaker_runtime::circuit_breaker;

const LIMIT: usize = 5;

#[circuit_breaker(threshold = LIMIT)]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
