use breaker_runtime::circuit_breaker;

#[circuit_breaker(call_timeout = "0s")]
async fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
