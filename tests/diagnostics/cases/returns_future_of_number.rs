use breaker_runtime::circuit_breaker;

#[circuit_breaker]
fn get() -> impl Future<Output = u32> {
    async { 7 }
}

fn main() {
    let _ = get();
}
