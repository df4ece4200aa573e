use breaker_runtime::circuit_breaker;

#[circuit_breaker]
async fn get() -> std::fmt::Result {
    Ok(())
}

fn main() {
    let _ = get();
}
