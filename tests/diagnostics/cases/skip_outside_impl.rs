use breaker_runtime::circuit_breaker;

#[circuit_breaker(skip)]
fn get() -> Result<(), u16> {
    Ok(())
}

fn main() {
    let _ = get();
}
