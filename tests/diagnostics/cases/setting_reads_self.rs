use breaker_runtime::circuit_breaker;

struct Client {
    limit: u32,
}

impl Client {
    #[circuit_breaker(threshold = self.limit)]
    fn get(&self) -> Result<u32, String> {
        Ok(self.limit)
    }
}

fn main() {}
