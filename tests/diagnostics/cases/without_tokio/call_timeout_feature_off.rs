use breaker_runtime::circuit_breaker;

#[circuit_breaker(call_timeout = "2s")]
async fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
