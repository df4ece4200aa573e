use breaker_runtime::circuit_breaker;

#[circuit_breaker]
fn get() {}

fn main() {
    get();
}
