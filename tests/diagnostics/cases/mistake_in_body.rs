use breaker_runtime::circuit_breaker;

#[circuit_breaker]
async fn get() -> Result<u32, String> {
    let seven: u32 = "seven";
    Ok(seven)
}

fn main() {
    let _ = get();
}
