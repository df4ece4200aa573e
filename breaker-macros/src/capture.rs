//! How the body's closure takes the `mut` arguments.
//!
//! Left alone, a `move` closure takes only the fields that it uses, and copies those that are
//! `Copy`. In `fn commit(mut self) { self.open = false; .. }` it would change the copy, and `Drop`
//! would still see `true`. And an `async fn` may point such an argument at one of its locals, which
//! a captured variable would outlive.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, FnArg};

use crate::function::Function;
use crate::tokens::{find_ident, hygienic, is_ident, is_punct};

#[derive(Default)]
pub struct Captures {
    /// Statements for the top of the closure that make it take each such argument whole.
    pub whole: TokenStream,
    /// An attribute for the closure's `let`. The compiler forgets that `Drop` reads a captured
    /// value, and calls an assignment like the one above unused. Other functions get no `#[allow]`,
    /// which would collide with a `#[forbid]`.
    pub allow: Option<TokenStream>,
}

impl Captures {
    pub fn of(function: &Function) -> Self {
        let (mut captures, is_async) = (Self::default(), function.signature.asyncness.is_some());
        for parameter in &function.signature.inputs {
            let (attributes, names) = mutable_bindings(parameter);
            let conditions: Vec<_> =
                attributes.iter().filter(|it| it.path().is_ident("cfg")).collect();
            for (keyword, name) in names {
                // One that the body never names keeps its warning.
                if find_ident(function.body.stream(), &name.to_string()).is_some() {
                    captures.whole.extend(match keyword.filter(|_| is_async) {
                        // With the user's `mut`, a needless one is still reported, and only once.
                        Some(keyword) => hygienic! {
                            #(#conditions)* let _ = &mut #name;
                            #(#conditions)* let #keyword #name = #name;
                        },
                        None => hygienic!(#(#conditions)* let _ = &#name;),
                    });
                }
                if assigns_to_field(function.body.stream(), &name) {
                    captures.allow = Some(hygienic!(#[allow(unused_assignments)]));
                }
            }
        }
        captures
    }
}

/// A name, with its `mut` if it can be bound again.
type Binding = (Option<TokenTree>, Ident);

fn mutable_bindings(parameter: &FnArg) -> (&[Attribute], Vec<Binding>) {
    match parameter {
        FnArg::Receiver(receiver) => {
            let name = receiver.mutability.map(|_| (None, receiver.self_token.into()));
            (&receiver.attrs, Vec::from_iter(name))
        }
        FnArg::Typed(typed) => (&typed.attrs, names_after_mut(typed.pat.to_token_stream())),
    }
}

fn names_after_mut(pattern: TokenStream) -> Vec<Binding> {
    let tokens: Vec<TokenTree> = pattern.into_iter().collect();
    let names =
        tokens.iter().enumerate().flat_map(|(index, token)| match (&tokens[..index], token) {
            (_, TokenTree::Group(group)) => names_after_mut(group.stream()),
            // `&mut Point { .. }` binds no `Point`.
            ([.., reference, _], _) if is_punct(reference, '&') => Vec::new(),
            ([before @ .., keyword], TokenTree::Ident(name)) if is_ident(keyword, "mut") => {
                let is_reference = before.last().is_some_and(|it| is_ident(it, "ref"));
                vec![((!is_reference).then(|| keyword.clone()), name.clone())]
            }
            _ => Vec::new(),
        });
    names.collect()
}

fn assigns_to_field(tokens: TokenStream, name: &Ident) -> bool {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    tokens.iter().enumerate().any(|(index, token)| match token {
        TokenTree::Group(group) => assigns_to_field(group.stream(), name),
        TokenTree::Ident(ident) if ident == name => {
            let rest = &tokens[index + 1..];
            let fields = rest.chunks_exact(2).take_while(|pair| is_punct(&pair[0], '.')).count();
            fields > 0 && starts_with_assignment(&rest[2 * fields..])
        }
        _ => false,
    })
}

fn starts_with_assignment(tokens: &[TokenTree]) -> bool {
    let punctuation = tokens.iter().map_while(|token| match token {
        TokenTree::Punct(punct) => Some(punct.as_char()),
        _ => None,
    });
    punctuation.collect::<String>().split_once('=').is_some_and(|(operator, rest)| {
        matches!(operator, "" | "+" | "-" | "*" | "/" | "%" | "^" | "&" | "|" | "<<" | ">>")
            && !rest.starts_with(['=', '>'])
    })
}
