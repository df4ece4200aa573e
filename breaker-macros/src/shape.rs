//! Which part of a function is the call.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::Stmt;
use syn::parse::{ParseStream, Parser};

use crate::function::Function;
use crate::output;
use crate::tokens::{group, is_ident, is_punct, keep_precedence};

pub enum Shape {
    /// `fn`: the body.
    Sync,
    /// `async fn`: the body.
    Async,
    /// A `fn` that is one async block, as those of `#[async_trait]` are: that block.
    AsyncBlock(Tail),
    /// A `fn` that comes by a future in any other way: the body, and then that future. `tail` is a
    /// boxed async block at its end.
    Future { boxed: bool, tail: Option<Tail> },
}

/// A body cut around the async block at its end.
pub struct Tail {
    /// The items at the top. A statement placed above them would trip `items_after_statements`.
    items: TokenStream,
    /// From there to the block, or to the parentheses of `Box::pin`.
    before: TokenStream,
    parentheses: Option<Span>,
    pub block: TokenStream,
    /// `.boxed()`, or nothing.
    after: TokenStream,
}

impl Shape {
    pub fn of(function: &Function) -> Self {
        if function.signature.asyncness.is_some() {
            return Self::Async;
        }
        let body: Vec<TokenTree> = function.body.stream().into_iter().collect();
        let returns = &function.returns;
        match Tail::find(&body) {
            Some(tail) if tail.is_whole_body() => return Self::AsyncBlock(tail),
            Some(tail) if tail.is_boxed() => return Self::Future { boxed: true, tail: Some(tail) },
            Some(_) => return Self::Future { boxed: false, tail: None },
            None => {}
        }
        if output::future_output(returns).is_some()
            || output::is_box_future(returns)
            || box_pin_argument(&body).is_some()
        {
            let boxed = !output::takes_async_block(returns);
            return Self::Future { boxed, tail: None };
        }
        Self::Sync
    }
}

impl Tail {
    fn find(body: &[TokenTree]) -> Option<Self> {
        if let Some(argument) = box_pin_argument(body) {
            let (parentheses, before) = body.split_last()?;
            let block = match argument.as_slice() {
                [block @ .., comma] if is_punct(comma, ',') => block,
                block => block,
            };
            return (async_block_start(block)? == 0)
                .then(|| Self::new(before, Some(parentheses.span()), block, &[]));
        }
        let end = match body {
            [.., dot, method, TokenTree::Group(_)]
                if is_punct(dot, '.')
                    && (is_ident(method, "boxed") || is_ident(method, "boxed_local")) =>
            {
                body.len() - 3
            }
            _ => body.len(),
        };
        let start = async_block_start(&body[..end])?;
        let starts_statement = body[..start].last().is_none_or(|previous| {
            is_punct(previous, ';') || matches!(previous, TokenTree::Group(_))
        });
        starts_statement.then(|| Self::new(&body[..start], None, &body[start..end], &body[end..]))
    }

    fn new(
        before: &[TokenTree],
        parentheses: Option<Span>,
        block: &[TokenTree],
        after: &[TokenTree],
    ) -> Self {
        let join = |tokens: &[TokenTree]| tokens.iter().cloned().map(keep_precedence).collect();
        let (items, before) = before.split_at(length_of_leading_items(before));
        Self {
            items: join(items),
            before: join(before),
            parentheses,
            block: join(block),
            after: join(after),
        }
    }

    /// The body again, with `setup` as its first statements and `future` in place of the block.
    pub fn rebuild(&self, setup: TokenStream, future: TokenStream) -> TokenStream {
        let future = match self.parentheses {
            Some(span) => TokenTree::from(group(Delimiter::Parenthesis, span, future)).into(),
            None => future,
        };
        let (items, before, after) = (self.items.clone(), self.before.clone(), self.after.clone());
        TokenStream::from_iter([items, setup, before, future, after])
    }

    /// Whether no statement comes before the block.
    fn is_whole_body(&self) -> bool {
        let ends_statement = |it| is_punct(&it, ';') || matches!(it, TokenTree::Group(_));
        !self.before.clone().into_iter().any(ends_statement)
    }

    fn is_boxed(&self) -> bool {
        self.parentheses.is_some() || !self.after.is_empty()
    }
}

/// What stands in the parentheses, when the tokens end in `Box::pin(..)`.
fn box_pin_argument(tokens: &[TokenTree]) -> Option<Vec<TokenTree>> {
    match tokens {
        [.., owner, _, _, pin, TokenTree::Group(argument)]
            if is_ident(owner, "Box") && is_ident(pin, "pin") =>
        {
            Some(argument.stream().into_iter().collect())
        }
        _ => None,
    }
}

/// Where the async block starts, when the tokens end in one.
fn async_block_start(tokens: &[TokenTree]) -> Option<usize> {
    let [before @ .., TokenTree::Group(_)] = tokens else {
        return None;
    };
    let before = match before {
        [before @ .., capture] if is_ident(capture, "move") => before,
        _ => before,
    };
    is_ident(before.last()?, "async").then(|| before.len() - 1)
}

fn length_of_leading_items(tokens: &[TokenTree]) -> usize {
    let measure = |input: ParseStream| {
        while matches!(input.fork().parse(), Ok(Stmt::Item(_))) {
            input.parse::<Stmt>()?;
        }
        Ok(tokens.len().saturating_sub(input.parse::<TokenStream>()?.into_iter().count()))
    };
    measure.parse2(tokens.iter().cloned().collect()).unwrap_or(0)
}
