use breaker_runtime::circuit_breaker;

#[circuit_breaker(fallback = async |_| Ok(0))]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
