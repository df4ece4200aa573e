use breaker_runtime::circuit_breaker;

#[circuit_breaker(map_err = |_| "unavailable")]
fn get() -> Result<(), u16> {
    Ok(())
}

fn main() {
    let _ = get();
}
