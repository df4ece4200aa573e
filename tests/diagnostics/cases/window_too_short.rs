use breaker_runtime::circuit_breaker;

#[circuit_breaker(window = "10us")]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
