use breaker_runtime::circuit_breaker;

trait Source {
    #[circuit_breaker]
    fn get(&self) -> Result<u32, String>;
}

fn main() {}
