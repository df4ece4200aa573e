//! Spans and token lists.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::Expr;

/// `quote!` whose local variables the user's code can neither see nor shadow.
macro_rules! hygienic {
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}
pub(crate) use hygienic;

/// The user's tokens at which an error in generated code should point.
///
/// Stable Rust cannot join spans, but the compiler does so for an expression that starts at one
/// and ends at another. Both stay marked as generated, which keeps lints away.
#[derive(Clone, Copy)]
pub struct Blame {
    pub start: Span,
    pub end: Span,
}

impl Blame {
    pub fn on(tokens: &impl ToTokens) -> Self {
        let mut spans = (tokens.to_token_stream().into_iter())
            .map(|token| Span::mixed_site().located_at(token.span()));
        let start = spans.next().unwrap_or_else(Span::mixed_site);
        let end = spans.last().unwrap_or(start);
        Self { start, end }
    }

    /// A call of one of the runtime's helpers.
    pub fn call(self, helper: &str, arguments: TokenStream) -> TokenStream {
        let helper = syn::Ident::new(helper, self.start);
        let arguments = group(Delimiter::Parenthesis, self.end, arguments);
        quote_spanned!(self.start=> __runtime::#helper #arguments)
    }

    pub fn borrow(self, expression: &impl ToTokens) -> TokenStream {
        let operand = group(Delimiter::Parenthesis, self.end, expression.to_token_stream());
        quote_spanned!(self.start=> &#operand)
    }
}

pub fn group(delimiter: Delimiter, span: Span, tokens: TokenStream) -> Group {
    let mut group = Group::new(delimiter, tokens);
    group.set_span(span);
    group
}

pub fn is_ident(token: &TokenTree, name: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == name)
}

pub fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

/// The first use of an identifier, at any depth.
pub fn find_ident(tokens: TokenStream, name: &str) -> Option<Span> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Group(group) => find_ident(group.stream(), name),
        token => is_ident(&token, name).then(|| token.span()),
    })
}

/// Puts parentheses around a `macro_rules!` fragment that holds an operator.
///
/// The compiler ignores the invisible delimiters in a list of tokens that a procedural macro has
/// taken apart, so `$a * 2` with `1 + 1` for `$a` would become 3.
pub fn keep_precedence(token: TokenTree) -> TokenTree {
    match &token {
        TokenTree::Group(fragment) if fragment.delimiter() == Delimiter::None => {
            match syn::parse2(fragment.stream()) {
                Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_) | Expr::Unary(_)) => {
                    let span = Blame::on(fragment).start;
                    group(Delimiter::Parenthesis, span, fragment.stream()).into()
                }
                _ => token,
            }
        }
        _ => token,
    }
}
