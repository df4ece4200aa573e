use breaker_runtime::Breaker;

/// Builds the breaker that the command line describes.
pub fn breaker(arguments: &[String]) -> Breaker {
    let [store, name, settings @ ..] = arguments else {
        panic!("usage: fleet-node STORE NAME [SETTING=VALUE]...");
    };
    let mut builder = Breaker::builder(name.as_str()).store(store.as_str());
    for setting in settings {
        let (option, value) = setting.split_once('=').expect("SETTING=VALUE");
        let count = || value.parse().expect("a count");
        let duration = || humantime::parse_duration(value).expect("a duration");
        builder = match option {
            "adaptive" => builder.adaptive(value.parse().expect("true or false")),
            "threshold" => builder.threshold(count()),
            "timeout" => builder.timeout(duration()),
            "window" => builder.window(duration()),
            "failure_rate" => builder.failure_rate(value.parse().expect("a rate")),
            "min_calls" => builder.min_calls(count()),
            "probes" => builder.probes(count()),
            "max_timeout" => builder.max_timeout(duration()),
            _ => panic!("unknown setting: {option}"),
        };
    }
    builder.build().expect("the settings are valid")
}
