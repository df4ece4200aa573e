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
    ("map_err", "|error| Status::unavailable(error.to_string())", Kind::PerFunction),
    ("key", "host", Kind::PerFunction),
    ("breaker", "self.breaker", Kind::PerFunction),
    ("crate", "::breaker_runtime", Kind::PerFunction),
    ("skip", "true", Kind::PerFunction),
];

/// Each of these takes the place of the other.
const CLASSIFIERS: [&str; 2] = ["failure_if", "classify"];

/// The options as written, in their order.
#[derive(Default)]
pub struct Options(Vec<Value>);

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let options = Self::parse_for_impl(input)?;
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
    let is_bare = input.is_empty() || input.peek(Token![,]);
    if option == "skip" && !is_bare {
        return Err(Error::new(
            option.span(),
            "`skip` takes no value: write it bare, or remove it",
        ));
    }
    if is_bare && (*kind == Kind::Flag || option == "skip") {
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
    fn parse_list(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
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
        Ok(options)
    }

    /// Which options go together is checked only with each method's own.
    pub fn parse_for_impl(input: ParseStream) -> Result<Self> {
        let options = Self::parse_list(input)?;
        if let Some(skip) = options.get("skip") {
            return Err(skip.option_error(
                "goes on a method of an `impl` that has `#[circuit_breaker]`: \
                 here, remove the attribute",
            ));
        }
        options.check_settings()?;
        Ok(options)
    }

    /// Those of a method in an annotated `impl`.
    pub fn parse_for_method(input: ParseStream) -> Result<Self> {
        let options = Self::parse_list(input)?;
        if let Some(setting) = options.0.iter().find(|value| value.kind != Kind::PerFunction) {
            return Err(setting.option_error(
                "belongs to the breaker, which this `impl`'s methods share: \
                 put it on the `impl`, or move the method to another",
            ));
        }
        match options.get("skip") {
            Some(skip) if options.0.len() > 1 => {
                Err(skip.option_error("leaves the method unguarded: remove the other options"))
            }
            _ => Ok(options),
        }
    }

    /// A method's options, with those of its `impl` that they do not replace and that apply to it.
    pub fn over(self, shared: &Self, is_sync: bool) -> Result<Self> {
        let has = |name: &str| self.get(name).is_some();
        let is_inherited = |value: &&Value| match value.option.to_string().as_str() {
            name if CLASSIFIERS.contains(&name) => !CLASSIFIERS.into_iter().any(has),
            "call_timeout" if is_sync => false,
            _ if value.kind != Kind::PerFunction => !has("breaker"),
            name => !has(name),
        };
        let merged = Self(shared.0.iter().filter(is_inherited).chain(&self.0).cloned().collect());
        merged.check_pairs()?;
        Ok(merged)
    }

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
        let runtime = self.runtime()?;
        Ok(hygienic!(use #runtime::__private as __runtime;))
    }

    /// The path of the runtime crate.
    pub fn runtime(&self) -> Result<TokenStream> {
        Ok(match self.get("crate").map(Value::path).transpose()? {
            Some(path) => hygienic!(#path),
            None => hygienic!(::breaker_runtime),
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
        let mut classifiers =
            self.0.iter().filter(|value| CLASSIFIERS.iter().any(|name| value.option == name));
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
