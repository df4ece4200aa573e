use breaker_runtime::circuit_breaker;

#[circuit_breaker(name = "payments", store = redis)]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
