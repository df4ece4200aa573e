use breaker_runtime::circuit_breaker;

#[circuit_breaker(failure_if = |error| error.is_timeout())]
async fn get() -> u32 {
    7
}

fn main() {
    let _ = get();
}
