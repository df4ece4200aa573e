use breaker_runtime::circuit_breaker;

#[circuit_breaker(key = 1, max_keys = 0)]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
