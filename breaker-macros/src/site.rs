//! The static that declares a function's breaker, and the checks on its settings.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::{Error, Ident, Result};

use crate::options::Options;
use crate::tokens::{Blame, hygienic};
use crate::value::{Store, Value};

/// Statements that declare the site and end in its `&'static Breaker`.
///
/// The limits are asserted in the static's initialiser, which `cargo check` evaluates too.
/// `impl_name` is the name of an `impl` block, which takes the place of a function's path.
pub fn declare(options: &Options, impl_name: Option<TokenStream>) -> Result<TokenStream> {
    let mut checks = TokenStream::new();
    let mut fields = TokenStream::new();
    for value in options.settings() {
        let option = value.option.to_string();
        let (field, local) = (Ident::new(&option, Span::mixed_site()), local(&option));
        checks.extend(bind_checked(value)?);
        fields.extend(hygienic!(__config.#field = ::core::option::Option::Some(#local);));
    }
    checks.extend(check_pairs(options));

    let (name, path_function) = match (options.get("name"), impl_name) {
        (Some(name), _) => {
            checks.extend(bind_checked(name)?);
            (hygienic!(Given(__name)), None)
        }
        (None, Some(name)) => (hygienic!(Impl(#name)), None),
        (None, None) => {
            let function = hygienic! {
                fn __breaker_path() -> &'static str {
                    ::core::any::type_name_of_val(&__breaker_path)
                }
            };
            (hygienic!(Path(__breaker_path)), Some(function))
        }
    };
    let store = match options.get("store") {
        Some(store) => {
            let choice = store_choice(store)?;
            hygienic!(Some(#choice))
        }
        None => hygienic!(None),
    };
    let keyed = options.get("key").is_some();

    Ok(hygienic! {
        #path_function
        static __BREAKER_SITE: __runtime::Site = {
            #checks
            let mut __config = __runtime::Config::NONE;
            #fields
            __runtime::Site::new(__runtime::Declaration {
                name: __runtime::Name::#name,
                file: ::core::file!(),
                line: ::core::line!(),
                config: __config,
                store: ::core::option::Option::#store,
                keyed: #keyed,
            })
        };
        __runtime::inventory::submit! { __BREAKER_SITE.declaration() }
        __BREAKER_SITE.breaker()
    })
}

/// Binds a constant to the option's [`local`] and asserts its limit.
pub fn bind_checked(value: &Value) -> Result<TokenStream> {
    let (option, blame) = (value.option.to_string(), value.blame());
    let mut local = local(&option);
    local.set_span(blame.start);
    let (ty, constant) = value.constant()?;
    let check = enforce(&value.option, blame, &option, hygienic!(#local));
    Ok(hygienic!(let #local: #ty = #constant; #check))
}

fn local(option: &str) -> Ident {
    format_ident!("__{option}", span = Span::mixed_site())
}

fn enforce(option: &Ident, blame: Blame, limit: &str, arguments: TokenStream) -> TokenStream {
    let limit = Ident::new(limit, Span::mixed_site());
    let subject = format!("`{option}` ");
    let call = blame.call("enforce", hygienic!(#subject, __runtime::limits::#limit(#arguments)));
    hygienic!(#call;)
}

fn check_pairs(options: &Options) -> TokenStream {
    const FIXED_POLICY: [&str; 6] =
        ["threshold", "window", "failure_rate", "min_calls", "probes", "max_timeout"];
    let mut checks = TokenStream::new();
    let fixed = FIXED_POLICY.iter().find_map(|name| options.get(name));
    if let Some((_, Value { option, .. })) = options.get("adaptive").zip(fixed) {
        checks.extend(enforce(option, Blame::on(option), "not_adaptive", hygienic!(__adaptive)));
    }
    if let Some(max) = options.get("max_timeout") {
        let timeout = match options.get("timeout") {
            Some(_) => hygienic!(Some(__timeout)),
            None => hygienic!(None),
        };
        let arguments = hygienic!(__max_timeout, ::core::option::Option::#timeout);
        checks.extend(enforce(&max.option, max.blame(), "max_timeout_covers_timeout", arguments));
    }
    if let Some(min_calls) = options.get("min_calls") {
        let has_window = options.get("window").or(options.get("failure_rate")).is_some();
        let blame = Blame::on(&min_calls.option);
        checks.extend(enforce(
            &min_calls.option,
            blame,
            "min_calls_has_window",
            hygienic!(#has_window),
        ));
    }
    checks
}

fn store_choice(value: &Value) -> Result<TokenStream> {
    let choice = |name: TokenStream, function: TokenStream| {
        let open = value.blame().call("open_store", function);
        hygienic!(__runtime::StoreChoice { name: || #name, open: || #open })
    };
    let named = |name: &str| choice(hygienic!(#name), hygienic!(|| #name));
    Ok(match value.store()? {
        Store::Memory => named("memory"),
        Store::Shared(name) => {
            if_feature(name, named(name), &value.tokens, &format!("the `{name}` store"))
        }
        Store::Function => {
            let function = &value.tokens;
            choice(hygienic!(::core::any::type_name_of_val(&#function)), function.clone())
        }
    })
}

/// `expression`, or an error on `guilty` when the runtime was built without the feature.
///
/// The runtime decides, since a procedural macro may be built with other features than it.
pub fn if_feature(
    feature: &str,
    expression: TokenStream,
    guilty: &impl quote::ToTokens,
    subject: &str,
) -> TokenStream {
    let gate = format_ident!("if_{feature}");
    let message = format!(
        "{subject} needs a feature that is off: \
         add `features = [\"{feature}\"]` to `breaker-runtime` in Cargo.toml"
    );
    let error = Error::new_spanned(guilty, message).into_compile_error();
    quote_spanned!(Span::mixed_site()=> __runtime::#gate!({ #expression } else { #error }))
}
