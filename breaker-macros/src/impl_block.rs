//! The attribute on an `impl` block: one breaker, and the block's options, for its methods.
//!
//! The breaker is declared in a function beside the block, since a trait's `impl` can have no item
//! of ours. As in `function`, no body is parsed.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Ident, ItemImpl, Meta, Result, ReturnType, Signature, Type};

use crate::function::{self, Function};
use crate::options::Options;
use crate::shape::Shape;
use crate::tokens::{find_ident, group, hygienic, is_punct};
use crate::{expand, output, site};

pub struct ImplBlock {
    /// Everything before the braces, as written and as parsed.
    head: TokenStream,
    parsed: ItemImpl,
    braces: Span,
    inner_attributes: Vec<Attribute>,
    items: Vec<Item>,
}

struct Item {
    /// Without its own `#[circuit_breaker]`.
    tokens: TokenStream,
    own_attributes: Vec<Attribute>,
    /// `None` for a constant, a type or a macro.
    signature: Option<Signature>,
}

impl ImplBlock {
    /// `None` for any other item.
    pub fn parse(item: TokenStream) -> Option<Self> {
        let mut head = Vec::from_iter(item);
        let body = function::braces(head.pop()?)?;
        let head = TokenStream::from_iter(head);
        let parsed = syn::parse2(hygienic!(#head {})).ok()?;
        let (inner_attributes, body) = function::split_inner_attributes(body).ok()?;
        let items = split_items(body.stream()).into_iter().map(Item::parse).collect();
        Some(Self { head, parsed, braces: body.span(), inner_attributes, items })
    }

    pub fn expand(&self, options: TokenStream) -> Result<TokenStream> {
        let shared = Options::parse_for_impl.parse2(options)?;
        let methods = self.items.iter().map(|item| item.guarded(&shared));
        let methods = methods.collect::<Result<Vec<_>>>()?;
        let guarded = Vec::from_iter(methods.iter().flatten());
        self.check(&shared, &guarded)?;

        let getter = self.getter(&guarded[0].0.signature);
        let items = self.items.iter().zip(&methods).map(|(item, method)| match method {
            Some((function, options)) => expand::function(options, function, Some(&getter)),
            None => Ok(item.tokens.clone()),
        });
        let mut expansion = self.with_items(items.collect::<Result<_>>()?);
        if let Some((_, options)) = guarded.iter().find(|(_, it)| it.get("breaker").is_none()) {
            let (import, site) = (options.import()?, site::declare(options, Some(self.name()))?);
            let runtime = options.runtime()?;
            expansion.extend(hygienic! {
                #[inline]
                fn #getter() -> &'static #runtime::Breaker { #import #site }
            });
        }
        Ok(expansion)
    }

    /// The block with no breaker, to stand beside an error.
    pub fn unguarded(&self) -> TokenStream {
        self.with_items(self.items.iter().map(|item| item.tokens.clone()).collect())
    }

    fn with_items(&self, items: TokenStream) -> TokenStream {
        let (head, attributes) = (&self.head, &self.inner_attributes);
        let body = group(Delimiter::Brace, self.braces, hygienic!(#(#attributes)* #items));
        hygienic!(#head #body)
    }

    fn check(&self, shared: &Options, guarded: &[&(Function, Options)]) -> Result<()> {
        if guarded.is_empty() {
            let message = "no method here takes `self` and returns a `Result`: \
                           put a bare `#[circuit_breaker]` on each function to guard as well";
            return Err(Error::new(self.parsed.impl_token.span, message));
        }
        if let Some(limit) = shared.get("call_timeout")
            && guarded.iter().all(|(function, _)| matches!(Shape::of(function), Shape::Sync))
        {
            return Err(limit.option_error(
                "needs an async method, because a thread cannot be cancelled: \
                 use `slow_call` to count slow calls as failures",
            ));
        }
        let sharing = guarded.iter().filter(|(_, options)| options.get("breaker").is_none());
        let key = sharing.clone().find_map(|(_, options)| options.get("key"));
        let without = sharing.clone().find(|(_, options)| options.get("key").is_none());
        match key.zip(without) {
            Some((key, (function, _))) => Err(key.option_error(&format!(
                "has to be on all methods of one breaker, and `{}` has none: put it on the `impl`",
                function.signature.ident
            ))),
            None => Ok(()),
        }
    }

    /// No two blocks of a module have the same head and a method in common.
    fn getter(&self, method: &Signature) -> Ident {
        let mut hasher = DefaultHasher::new();
        (self.head.to_string(), method.ident.to_string()).hash(&mut hasher);
        format_ident!("__breaker_{:x}", hasher.finish(), span = Span::mixed_site())
    }

    /// The breaker's name if none is given, as a constant.
    fn name(&self) -> TokenStream {
        let owner = match output::unwrap(&self.parsed.self_ty) {
            Type::Path(path) => last_name(&path.path),
            other => other.to_token_stream().to_string(),
        };
        let (before, after) = match &self.parsed.trait_ {
            Some((path, _)) => ("<", format!("::{owner} as {}>", last_name(path))),
            None => ("", format!("::{owner}")),
        };
        hygienic!(::core::concat!(#before, ::core::module_path!(), #after))
    }
}

impl Item {
    fn parse(tokens: TokenStream) -> Self {
        let method = |input: ParseStream| {
            let (own_attributes, others): (Vec<_>, Vec<_>) =
                Attribute::parse_outer(input)?.into_iter().partition(is_ours);
            let rest = input.cursor().token_stream();
            let signature = Some(function::parse_signature(input)?);
            input.parse::<TokenStream>()?;
            Ok(Self { tokens: hygienic!(#(#others)* #rest), own_attributes, signature })
        };
        let other = |_| Self { tokens: tokens.clone(), own_attributes: vec![], signature: None };
        method.parse2(tokens.clone()).unwrap_or_else(other)
    }

    /// The method and all its options, if it is to be guarded.
    fn guarded(&self, shared: &Options) -> Result<Option<(Function, Options)>> {
        let Some(signature) = &self.signature else { return Ok(None) };
        let own = match self.own_attributes.as_slice() {
            [] if !is_call(signature) => return Ok(None),
            [] => Options::default(),
            [own] => parse_own(own)?,
            [_, second, ..] => {
                let message = "a method has one `#[circuit_breaker]`: join their options";
                return Err(Error::new_spanned(second, message));
            }
        };
        if own.get("skip").is_some() {
            return Ok(None);
        }
        let function: Function = syn::parse2(self.tokens.clone())?;
        let is_sync = matches!(Shape::of(&function), Shape::Sync);
        Ok(Some((function, own.over(shared, is_sync)?)))
    }
}

/// A `cfg_attr` is taken too, since it would otherwise add a second breaker after ours.
fn is_ours(attribute: &Attribute) -> bool {
    match &attribute.meta {
        Meta::List(list) if list.path.is_ident("cfg_attr") => {
            find_ident(list.tokens.clone(), "circuit_breaker").is_some()
        }
        other => last_name(other.path()) == "circuit_breaker",
    }
}

fn parse_own(attribute: &Attribute) -> Result<Options> {
    if attribute.path().is_ident("cfg_attr") {
        let message = "the `impl`'s `#[circuit_breaker]` runs before a method's `cfg_attr`: \
                       write the method twice under `#[cfg]`, or move it to another `impl`";
        return Err(Error::new_spanned(attribute, message));
    }
    match attribute.meta {
        Meta::Path(_) => Ok(Options::default()),
        _ => attribute.parse_args_with(Options::parse_for_method),
    }
}

fn is_call(signature: &Signature) -> bool {
    signature.receiver().is_some()
        && matches!(&signature.output, ReturnType::Type(_, ty) if output::looks_fallible(ty))
}

fn last_name(path: &syn::Path) -> String {
    path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

/// Cuts after each `;` and each block. A constant may end up in pieces, which does it no harm.
fn split_items(tokens: TokenStream) -> Vec<TokenStream> {
    let (mut items, mut item) = (Vec::new(), Vec::new());
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_block = function::braces(token.clone()).is_some();
        let is_generic_argument =
            tokens.peek().is_some_and(|next| is_punct(next, '>') || is_punct(next, ','));
        let ends_item = is_punct(&token, ';') || (is_block && !is_generic_argument);
        match token {
            TokenTree::Group(fragment) if is_item_fragment(&fragment) => {
                item.extend(fragment.stream());
            }
            token => item.push(token),
        }
        if ends_item {
            items.push(item.drain(..).collect());
        }
    }
    items.push(item.into_iter().collect());
    items
}

/// `$method:item` of a `macro_rules!`.
fn is_item_fragment(fragment: &Group) -> bool {
    fragment.delimiter() == Delimiter::None && syn::parse2::<Function>(fragment.stream()).is_ok()
}
