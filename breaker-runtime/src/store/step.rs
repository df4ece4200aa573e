//! What a request does to an entry, for stores that work it out in Rust.

use std::time::Duration;

use super::{Action, Edit, Entry};

/// That a request changed its entry.
pub(crate) struct Written {
    /// When the entry now expires, on the clock of [`Entry::now`]. `None` is never.
    pub(crate) expires: Option<Duration>,
}

/// Carries out `action` on `entry`, or returns `None` and leaves it as it is.
pub(crate) fn step(entry: &mut Entry, action: &Action) -> Option<Written> {
    let keep = match action {
        Action::Apply(batch) if batch.generation == entry.generation => {
            for (field, edit) in &batch.edits {
                edit_field(&mut entry.counts, field, *edit);
            }
            Some(batch.keep)
        }
        Action::Swap(swap) if swap.expected == entry.version => {
            if swap.generation != entry.generation {
                entry.counts.clear();
            }
            entry.version = swap.version;
            entry.generation = swap.generation;
            entry.record.clone_from(&swap.record);
            swap.keep
        }
        _ => return None,
    };
    let expires = keep.map(|keep| entry.now.saturating_add(keep));
    Some(Written { expires })
}

fn edit_field(counts: &mut Vec<(String, i64)>, field: &str, edit: Edit) {
    let position = counts.iter().position(|(name, _)| name == field);
    let old = position.map_or(0, |position| counts.swap_remove(position).1);
    match edit {
        Edit::Add(amount) => counts.push((field.to_owned(), old.saturating_add(amount))),
        Edit::Set(value) => counts.push((field.to_owned(), value)),
        Edit::Delete => {}
    }
}
