use breaker_runtime::circuit_breaker;

#[circuit_breaker]
fn get() -> Option<u32> {
    Some(7)
}

fn main() {
    let _ = get();
}
