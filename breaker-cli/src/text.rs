//! Times in words.

use std::time::{Duration, SystemTime};

/// Rounded up to seconds, so that only what is over shows as `0s`.
pub fn span(span: Duration) -> String {
    let seconds = span.as_secs() + u64::from(span.subsec_nanos() > 0);
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}

pub fn moment(at: SystemTime) -> String {
    humantime::format_rfc3339_millis(at).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_rounded_up() {
        let shown = [0, 1, 599_001].map(|millis| span(Duration::from_millis(millis)));
        assert_eq!(shown, ["0s", "1s", "10m"]);
    }
}
