//! What can be read from a return type as it is written.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::{GenericArgument, PathArguments, PathSegment, Token, Type, TypeParamBound};

use crate::tokens::{find_ident, group};

/// Looks through parentheses, and the invisible ones around a `macro_rules!` fragment.
pub fn unwrap(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => unwrap(&group.elem),
        Type::Paren(paren) => unwrap(&paren.elem),
        other => other,
    }
}

/// The type as a body may write it: with `_` for each `impl Trait`.
pub fn nameable(ty: &Type) -> TokenStream {
    erase_impl(ty.to_token_stream())
}

fn erase_impl(tokens: TokenStream) -> TokenStream {
    if find_ident(tokens.clone(), "impl").is_none() {
        return tokens;
    }
    let erase = |input: ParseStream| {
        let mut erased = TokenStream::new();
        while !input.is_empty() {
            if input.peek(Token![impl]) && input.cursor().group(Delimiter::None).is_none() {
                erased.extend(quote_spanned!(input.span()=> _));
                input.parse::<Type>()?;
                continue;
            }
            erased.extend([match input.parse()? {
                TokenTree::Group(inner) => {
                    group(inner.delimiter(), inner.span(), erase_impl(inner.stream())).into()
                }
                other => other,
            }]);
        }
        Ok(erased)
    };
    // Only the input of a type macro can fail to parse, and that is not ours to change.
    erase.parse2(tokens.clone()).unwrap_or(tokens)
}

/// The `E` of `Result<T, E>`, or the whole type when an alias hides it.
pub fn error_type(result: &Type) -> &Type {
    let written = last_segment(result).filter(|segment| segment.ident == "Result");
    written.and_then(|segment| type_arguments(segment).nth(1)).unwrap_or(result)
}

/// Whether it is written as a `Result` or a future of one. An alias counts if its name ends so.
pub fn looks_fallible(ty: &Type) -> bool {
    let boxed = || type_arguments(last_segment(ty).filter(|_| is_box_future(ty))?).next();
    let result = future_output(ty).or_else(boxed).unwrap_or(ty);
    last_segment(result).is_some_and(|segment| segment.ident.to_string().ends_with("Result"))
}

/// The `T` of `impl Future<Output = T>` or `Pin<Box<dyn Future<Output = T>>>`.
pub fn future_output(ty: &Type) -> Option<&Type> {
    let bounds = match unwrap(ty) {
        Type::ImplTrait(opaque) => &opaque.bounds,
        Type::TraitObject(object) => &object.bounds,
        _ => {
            let pin = last_segment(ty).filter(|segment| segment.ident == "Pin")?;
            let pointer =
                last_segment(type_arguments(pin).next()?).filter(|it| it.ident == "Box")?;
            return future_output(type_arguments(pointer).next()?);
        }
    };
    traits(bounds)
        .filter(|name| name.ident.to_string().ends_with("Future"))
        .flat_map(arguments)
        .find_map(|argument| match argument {
            GenericArgument::AssocType(output) if output.ident == "Output" => Some(&output.ty),
            _ => None,
        })
}

/// Whether a plain async block can be returned as this type, with no `Box::pin`.
pub fn takes_async_block(ty: &Type) -> bool {
    let Type::ImplTrait(opaque) = unwrap(ty) else {
        return false;
    };
    !traits(&opaque.bounds).any(|name| name.ident == "Unpin")
}

fn traits<'a>(
    bounds: impl IntoIterator<Item = &'a TypeParamBound>,
) -> impl Iterator<Item = &'a PathSegment> {
    bounds.into_iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last(),
        _ => None,
    })
}

/// Whether this is one of the `futures` crate's names for a boxed future.
pub fn is_box_future(ty: &Type) -> bool {
    last_segment(ty).is_some_and(|name| name.ident == "BoxFuture" || name.ident == "LocalBoxFuture")
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match unwrap(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

fn arguments(segment: &PathSegment) -> impl Iterator<Item = &GenericArgument> {
    let list = match &segment.arguments {
        PathArguments::AngleBracketed(list) => Some(&list.args),
        _ => None,
    };
    list.into_iter().flatten()
}

fn type_arguments(segment: &PathSegment) -> impl Iterator<Item = &Type> {
    arguments(segment).filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}
