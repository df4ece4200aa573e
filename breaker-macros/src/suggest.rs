//! Help for a misspelt word.

/// Names the nearest of the known words, or all of them when none is near.
pub fn instead_of(word: &str, known: &[&str], quote: impl Fn(&str) -> String) -> String {
    const NEAR: f64 = 0.8;
    let word = word.to_lowercase();
    let likeness = |candidate: &str| {
        // Other libraries' names mostly end in ours: `failure_threshold`, `reset_timeout`.
        let is_suffix = word.ends_with(&format!("_{candidate}"));
        if is_suffix { 1.0 } else { strsim::jaro_winkler(&word, candidate) }
    };
    let nearest = (known.iter().map(|candidate| (likeness(candidate), candidate)))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((likeness, nearest)) if likeness >= NEAR => {
            format!("did you mean {}?", quote(nearest))
        }
        _ => {
            let all: Vec<String> = known.iter().map(|candidate| quote(candidate)).collect();
            format!("use one of {}", all.join(", "))
        }
    }
}
