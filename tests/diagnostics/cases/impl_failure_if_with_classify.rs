use breaker_runtime::circuit_breaker;

struct Client;

#[circuit_breaker(failure_if = |_| true, classify = |_| todo!())]
impl Client {
    fn get(&self) -> Result<(), String> {
        Ok(())
    }

    fn put(&self) -> Result<(), String> {
        Ok(())
    }
}

fn main() {
    let _ = (Client.get(), Client.put());
}
