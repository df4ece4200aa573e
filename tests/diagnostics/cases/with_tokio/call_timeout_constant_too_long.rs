use breaker_runtime::circuit_breaker;

const WEEK: std::time::Duration = std::time::Duration::from_secs(7 * 86_400);

#[circuit_breaker(call_timeout = WEEK)]
async fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
