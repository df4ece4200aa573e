use breaker_runtime::circuit_breaker;

struct Client;

#[circuit_breaker]
impl Client {
    fn get() {}
}

fn main() {
    Client::get();
}
