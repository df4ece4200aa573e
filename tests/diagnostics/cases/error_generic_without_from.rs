use breaker_runtime::circuit_breaker;

#[circuit_breaker]
fn get<E>() -> Result<u32, E> {
    Ok(7)
}

fn main() {
    let _ = get::<String>();
}
