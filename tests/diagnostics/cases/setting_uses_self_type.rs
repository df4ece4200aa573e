use breaker_runtime::circuit_breaker;

struct Client {
    limit: u32,
}

impl Client {
    const LIMIT: u32 = 5;

    #[circuit_breaker(threshold = Self::LIMIT)]
    fn get(&self) -> Result<u32, String> {
        Ok(self.limit)
    }
}

fn main() {}
