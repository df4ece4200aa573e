use breaker_runtime::circuit_breaker;

fn port() -> u16 {
    6379
}

#[circuit_breaker(name = "payments", store = port)]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
