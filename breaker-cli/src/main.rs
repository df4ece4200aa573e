fn main() -> std::process::ExitCode {
    breaker_cli::run()
}
