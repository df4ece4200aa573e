use breaker_runtime::circuit_breaker;

struct Client;

#[circuit_breaker]
impl Client {
    #[circuit_breaker(skip, fallback = |_| Ok(()))]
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
