use breaker_runtime::circuit_breaker;

#[circuit_breaker(key = 0.5_f64)]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
