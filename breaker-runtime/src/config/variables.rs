//! The names of the `BREAKER_*` variables, and those in the environment that match none.

use std::collections::BTreeSet;
use std::env;

use parking_lot::Mutex;
use strsim::damerau_levenshtein as distance;

use crate::machine::settings::PARSERS;
use crate::store::kind::StoreKind;
use crate::text::Escaped;
use crate::user_code::log_safely;

const PREFIX: &str = "BREAKER_";
pub(super) const DISABLED: &str = "BREAKER_DISABLED";
pub(super) const STORE: &str = "BREAKER_STORE";

/// A variable that is this close to a breaker's is taken for a mistake, and not for that of a
/// breaker that has yet to be built.
const NEAR: usize = 2;

/// The variables that a breaker has read. It may have been dropped since.
static READ: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// The variable for one option of one breaker.
pub(super) fn of(name: &str, option: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("{PREFIX}{name}_{option}").to_ascii_uppercase()
}

/// A blank value is no value, as deployment templates write one for "not set".
pub(super) fn read(variable: &str) -> Option<String> {
    let value = env::var_os(variable)?.to_string_lossy().trim().to_owned();
    READ.lock().insert(variable.to_owned());
    Some(value).filter(|value| !value.is_empty())
}

fn options() -> impl Iterator<Item = &'static str> + Clone {
    PARSERS.iter().map(|(option, _)| *option).chain(["store"])
}

/// The variables for the whole process, and those of the breakers with these names.
fn known<'a>(names: &'a [&str]) -> impl Iterator<Item = String> + 'a {
    let general = [DISABLED, STORE, "BREAKER_NAMESPACE"].map(String::from);
    let own = names.iter().flat_map(|name| options().map(|option| of(name, option)));
    general.into_iter().chain(StoreKind::ALL.map(StoreKind::variable)).chain(own)
}

/// A variable that nothing reads.
pub(crate) struct Unmatched {
    variable: String,
    pub problem: String,
    /// It is not just that of a breaker which has yet to be built.
    pub is_surely_wrong: bool,
}

/// The variables that match nothing, given the breakers with these names.
pub(crate) fn unmatched(names: &[&str]) -> Vec<Unmatched> {
    let set = env::vars_os().filter(|(_, value)| !value.to_string_lossy().trim().is_empty());
    set.map(|(variable, _)| variable.to_string_lossy().into_owned())
        .filter(|it| it.get(..PREFIX.len()).is_some_and(|it| it.eq_ignore_ascii_case(PREFIX)))
        .filter(|it| !READ.lock().contains(it) && !known(names).any(|known| known == *it))
        .map(|variable| Unmatched::new(&variable, names))
        .collect()
}

impl Unmatched {
    fn new(variable: &str, names: &[&str]) -> Self {
        // Its last word or two may be the option, of a breaker whose name is not known here.
        let rest = &variable[PREFIX.len()..];
        let own_names = rest.rmatch_indices('_').take(2).map(|(end, _)| &rest[..end]);
        let guesses: Vec<_> = own_names.flat_map(|name| options().map(|it| of(name, it))).collect();
        let is_well_formed = guesses.iter().any(|guess| guess == variable);

        let upper: String = variable.to_ascii_uppercase().chars().take(300).collect();
        let candidates = known(names).chain(guesses.into_iter().filter(|_| !is_well_formed));
        let nearest = candidates.min_by_key(|it| distance(&upper, it)).unwrap_or_default();
        Self {
            variable: variable.to_owned(),
            is_surely_wrong: !is_well_formed || distance(&upper, &nearest) <= NEAR,
            problem: format!(
                "{} is not used, as it matches no {}: the nearest is {nearest}",
                Escaped(variable),
                if is_well_formed { "breaker" } else { "setting" },
            ),
        }
    }

    /// Each is logged once.
    pub fn log(&self) {
        let is_new = LOGGED.lock().insert(self.variable.clone());
        if is_new {
            log_safely!(log::Level::Error, "{}", self.problem);
        }
    }
}
