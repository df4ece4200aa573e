use breaker_runtime::circuit_breaker;

#[circuit_breaker(call_timeout = "2s", fallback = |_| Ok(0))]
async fn get(text: &str) -> Result<u32, std::num::ParseIntError> {
    text.parse()
}

fn main() {
    let _ = get("7");
}
