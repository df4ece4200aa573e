//! The annotated function.
//!
//! The body is never parsed. That is quicker, leaves its tokens as they were, and lets an editor
//! expand a function that is half written.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Error, FnArg, Result, ReturnType, Signature, Token, Type, Visibility};

use crate::tokens::{find_ident, group, is_punct, keep_precedence};

pub struct Function {
    /// Everything before the body, which the expansion leaves alone.
    pub head: TokenStream,
    pub signature: Signature,
    pub returns: Type,
    /// These are allowed only at the top of the function, not in the closure that takes the body.
    pub inner_attributes: Vec<Attribute>,
    pub body: Group,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut head: Vec<TokenTree> = input.cursor().token_stream().into_iter().collect();
        let attributes = Attribute::parse_outer(input)?;
        let signature = parse_signature(input)?;
        input.parse::<TokenStream>()?;
        let Some(body) = head.pop().and_then(braces) else {
            let message = "`#[circuit_breaker]` needs a body to guard: \
                           put it on the implementations of this function";
            return Err(Error::new(signature.ident.span(), message));
        };
        let (inner_attributes, body) = split_inner_attributes(body)?;
        refuse_unguardable(&signature, attributes.iter().chain(&inner_attributes))?;
        let ReturnType::Type(_, returns) = signature.output.clone() else {
            let message = "`#[circuit_breaker]` needs a function that returns a `Result`: \
                           add `-> Result<(), E>`, so that a call can fail and be rejected";
            return Err(Error::new(signature.ident.span(), message));
        };
        let head = head.into_iter().collect();
        Ok(Self { head, signature, returns: *returns, inner_attributes, body })
    }
}

impl Function {
    /// A block with the span of the user's braces, which coverage tools follow and which decides
    /// the edition whose rules drop the block's temporaries.
    pub fn block(&self, statements: TokenStream) -> Group {
        group(Delimiter::Brace, self.body.span(), statements)
    }

    /// Whether these tokens may name `self` or an argument.
    pub fn has_argument_in(&self, tokens: &TokenStream) -> bool {
        tokens.clone().into_iter().any(|token| match token {
            TokenTree::Group(group) => self.has_argument_in(&group.stream()),
            TokenTree::Ident(name) => {
                self.signature.inputs.iter().any(|input| binds(input, &name.to_string()))
            }
            _ => false,
        })
    }
}

/// Reads from after the attributes up to the body.
pub fn parse_signature(input: ParseStream) -> Result<Signature> {
    input.parse::<Visibility>()?;
    input.parse::<Option<Token![default]>>()?;
    let start = input.span();
    input.parse().map_err(|_| {
        let message = "`#[circuit_breaker]` goes on a function or an `impl` block: \
                       put it on the one that makes the call";
        Error::new(start, message)
    })
}

pub fn binds(parameter: &FnArg, name: &str) -> bool {
    match parameter {
        FnArg::Receiver(_) => name == "self",
        FnArg::Typed(typed) => find_ident(typed.pat.to_token_stream(), name).is_some(),
    }
}

pub fn braces(token: TokenTree) -> Option<Group> {
    let TokenTree::Group(group) = token else {
        return None;
    };
    match group.delimiter() {
        Delimiter::Brace => Some(group),
        // `$body:block`
        Delimiter::None => group.stream().into_iter().last().and_then(braces),
        _ => None,
    }
}

pub fn split_inner_attributes(body: Group) -> Result<(Vec<Attribute>, Group)> {
    if !body.stream().into_iter().next().is_some_and(|first| is_punct(&first, '#')) {
        return Ok((Vec::new(), body));
    }
    let split = |input: ParseStream| Ok((Attribute::parse_inner(input)?, input.parse()?));
    let (attributes, rest): (_, TokenStream) = split.parse2(body.stream())?;
    let rest = rest.into_iter().map(keep_precedence).collect();
    Ok((attributes, group(Delimiter::Brace, body.span(), rest)))
}

fn refuse_unguardable<'a>(
    signature: &Signature,
    mut attributes: impl Iterator<Item = &'a Attribute>,
) -> Result<()> {
    if let Some(constness) = signature.constness {
        let message = "a `const fn` cannot have a breaker, whose state changes at run time: \
                       remove `const`";
        return Err(Error::new(constness.span, message));
    }
    if let Some(attribute) = attributes.find(|attribute| attribute.path().is_ident("track_caller"))
    {
        let message = "`#[track_caller]` would report the wrong line, because the body runs in a \
                       closure: remove it, or pass `Location::caller()` in from a wrapper";
        return Err(Error::new_spanned(attribute, message));
    }
    Ok(())
}
