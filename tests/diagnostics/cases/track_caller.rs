use breaker_runtime::circuit_breaker;

#[circuit_breaker]
#[track_caller]
fn get() -> Result<u32, String> {
    Ok(7)
}

fn main() {
    let _ = get();
}
