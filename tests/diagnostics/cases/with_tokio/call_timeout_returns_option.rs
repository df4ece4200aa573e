use breaker_runtime::circuit_breaker;

#[circuit_breaker(call_timeout = "2s")]
async fn get(text: &str) -> Option<u32> {
    Some(text.parse::<u32>().ok()? + 1)
}

fn main() {
    let _ = get("7");
}
