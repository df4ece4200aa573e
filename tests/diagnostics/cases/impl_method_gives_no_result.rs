use breaker_runtime::circuit_breaker;

struct Client;

#[circuit_breaker]
impl Client {
    fn get(&self) -> SearchResult {
        SearchResult
    }

    fn put(&self) -> Result<(), String> {
        Ok(())
    }
}

fn main() {
    let _ = (Client.get(), Client.put());
}

struct SearchResult;
