//! Values in words that are safe on a terminal.

use std::time::{Duration, SystemTime};

/// Escapes what a terminal would obey or hide, such as control characters and changes of direction.
pub fn printable(text: &str) -> String {
    const KEPT: [char; 3] = ['"', '\'', '\\'];
    let mut shown = String::with_capacity(text.len());
    for piece in text.split_inclusive(KEPT) {
        let body = piece.strip_suffix(KEPT).unwrap_or(piece);
        shown.extend(body.escape_debug());
        shown.push_str(&piece[body.len()..]);
    }
    shown
}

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
    fn only_what_a_terminal_would_not_print_is_escaped() {
        assert_eq!(
            printable("a\u{1b}[2J\u{9b}\r\n\u{202e}\u{7f}"),
            r"a\u{1b}[2J\u{9b}\r\n\u{202e}\u{7f}"
        );
        let plain = r#"Ann's "支払い" C:\ cafe"#.to_owned() + "\u{301}";
        assert_eq!(printable(&plain), plain);
    }

    #[test]
    fn a_span_is_rounded_up() {
        let shown = [0, 1, 599_001].map(|millis| span(Duration::from_millis(millis)));
        assert_eq!(shown, ["0s", "1s", "10m"]);
    }
}
