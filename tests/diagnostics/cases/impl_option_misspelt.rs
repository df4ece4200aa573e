use breaker_runtime::circuit_breaker;

struct Client;

#[circuit_breaker(treshold = 3)]
impl Client {
    #[circuit_breaker(skip)]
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
