use breaker_runtime::circuit_breaker;

struct Client;

#[circuit_breaker]
impl Client {
    #[cfg_attr(unix, circuit_breaker(skip))]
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
