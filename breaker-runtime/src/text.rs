//! Users' text, made safe to show.

use std::fmt;

/// Displays text with escapes for what a terminal would obey or hide, such as line breaks and
/// changes of direction. Escaping it again changes nothing.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `escape_debug` would escape these too.
        const KEPT: [char; 3] = ['"', '\'', '\\'];
        self.0.split_inclusive(KEPT).try_for_each(|piece| {
            let (body, kept) = piece.split_at(piece.trim_end_matches(KEPT).len());
            write!(f, "{}{kept}", body.escape_debug())
        })
    }
}

/// A mistaken value, for an error message. It may be a store's address in any syntax, so it is cut
/// at the first character that a number, a duration or a store's name would not have.
pub(crate) fn quoted(value: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " .,%-_+".contains(c);
    let plain: String = value.chars().take_while(|&c| is_plain(c)).take(40).collect();
    format!("\"{plain}{}\"", if plain.len() < value.len() { "..." } else { "" })
}

#[test]
fn only_what_a_terminal_would_not_print_is_escaped() {
    let printable = |text: &str| Escaped(text).to_string();
    assert_eq!(
        printable("a\u{1b}[2J\u{9b}\r\n\u{202e}\u{7f}"),
        r"a\u{1b}[2J\u{9b}\r\n\u{202e}\u{7f}"
    );
    let plain = r#"Ann's "支払い" C:\ cafe"#.to_owned() + "\u{301}";
    assert_eq!(printable(&plain), plain);
}
