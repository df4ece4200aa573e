//! The attribute's options, and which of them go together.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Ident, Result, Token};

use crate::suggest;
use crate::tokens::{find_ident, hygienic};
use crate::value::{Kind, Store, Value};

/// Every option, with an example of its value. A setting's limit is the runtime's, by its name.
const OPTIONS: &[(&str, &str, Kind)] = &[
    ("name", "\"payments\"", Kind::Name),
    ("adaptive", "true", Kind::Flag),
    ("threshold", "5", Kind::Count),
    ("timeout", "\"5s\"", Kind::Duration),
    ("store", "\"redis\"", Kind::Store),
    ("window", "\"60s\"", Kind::Duration),
    ("failure_rate", "0.5", Kind::Share),
    ("min_calls", "20", Kind::Count),
    ("probes", "1", Kind::Count),
    ("max_timeout", "\"5m\"", Kind::Duration),
    ("slow_call", "\"2s\"", Kind::Duration),
    ("max_keys", "10_000", Kind::Count),
    ("call_timeout", "\"2s\"", Kind::PerFunction),
    ("failure_if", "|error| error.is_timeout()", Kind::PerFunction),
    ("classify", "|result| Outcome::Success", Kind::PerFunction),
    ("fallback", "|rejection| Ok(Vec::new())", Kind::PerFunction),
    ("key", "host", Kind::PerFunction),
    ("breaker", "self.breaker", Kind::PerFunction),
    ("crate", "::breaker_runtime", Kind::PerFunction),
];

/// The options as written, in their order.
pub struct Options(Vec<Value>);

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self(Vec::new());
        while !input.is_empty() {
            let value = parse_option(input)?;
            if options.get(&value.option.to_string()).is_some() {
                return Err(value.option_error("is given twice: remove one"));
            }
            options.0.push(value);
            if !input.is_empty() && input.parse::<Token![,]>().is_err() {
                return Err(input.error("expected a comma between options"));
            }
        }
        options.check_settings()?;
        options.check_pairs()?;
        Ok(options)
    }
}

fn parse_option(input: ParseStream) -> Result<Value> {
    let option = Ident::parse_any(input).map_err(|error| {
        Error::new(error.span(), "expected an option, such as `name = \"payments\"`")
    })?;
    let Some((_, example, kind)) = OPTIONS.iter().find(|(name, ..)| option == name) else {
        let names: Vec<&str> = OPTIONS.iter().map(|(name, ..)| *name).collect();
        let help = suggest::instead_of(&option.to_string(), &names, |name| format!("`{name}`"));
        return Err(Error::new(option.span(), format!("unknown option `{option}`: {help}")));
    };
    if *kind == Kind::Flag && (input.is_empty() || input.peek(Token![,])) {
        let value = quote_spanned!(option.span()=> true);
        return (|input: ParseStream| Value::parse(option, example, *kind, input)).parse2(value);
    }
    if input.parse::<Token![=]>().is_err() || input.is_empty() || input.peek(Token![,]) {
        let message = format!("`{option}` needs a value, such as `{option} = {example}`");
        return Err(Error::new(option.span(), message));
    }
    Value::parse(option, example, *kind, input)
}

impl Options {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|value| value.option == name)
    }

    /// Those that are fields of the runtime's `Config`, in the order of the table.
    pub fn settings(&self) -> impl Iterator<Item = &Value> {
        let given = OPTIONS.iter().filter_map(|(name, ..)| self.get(name));
        given.filter(|value| {
            matches!(value.kind, Kind::Flag | Kind::Count | Kind::Duration | Kind::Share)
        })
    }

    /// Imports the runtime's helpers as `__runtime`, so that a wrong path is reported once.
    pub fn import(&self) -> Result<TokenStream> {
        Ok(match self.get("crate").map(Value::path).transpose()? {
            Some(path) => hygienic!(use #path::__private as __runtime;),
            None => hygienic!(
                use ::breaker_runtime::__private as __runtime;
            ),
        })
    }

    fn check_settings(&self) -> Result<()> {
        for setting in self.0.iter().filter(|value| value.kind != Kind::PerFunction) {
            if self.get("breaker").is_some() {
                return Err(setting.option_error(
                    "cannot go with `breaker`, which brings its own settings: \
                     set it where that breaker is built",
                ));
            }
            let find = |word| find_ident(setting.tokens.clone(), word);
            if let Some(span) = find("Self") {
                let message = "settings live in a static, which cannot use `Self`: \
                               write the type's name";
                return Err(Error::new(span, message));
            }
            if setting.reads_self() {
                return Err(setting.error(
                    "must be a constant: for settings known only at run time, \
                     build a `Breaker` and write `breaker = self.breaker`",
                ));
            }
        }
        Ok(())
    }

    fn check_pairs(&self) -> Result<()> {
        let mut classifiers = (self.0.iter())
            .filter(|value| value.option == "failure_if" || value.option == "classify");
        if let (Some(first), Some(second)) = (classifiers.next(), classifiers.next()) {
            return Err(second.option_error(&format!(
                "cannot go with `{}`: keep `classify` alone, which judges every result",
                first.option
            )));
        }
        if let (Some(max_keys), None) = (self.get("max_keys"), self.get("key")) {
            return Err(max_keys.option_error("needs `key`: add one, such as `key = host`"));
        }
        if let (Some(store), None) = (self.get("store"), self.get("name"))
            && !matches!(store.store()?, Store::Memory)
        {
            return Err(Error::new_spanned(
                &store.tokens,
                "a shared store needs a name by which every process knows the breaker: \
                 add one, such as `name = \"payments\"`",
            ));
        }
        Ok(())
    }
}
