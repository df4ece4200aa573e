//! The new body of the function.
//!
//! ```text
//! let __breaker = ..;
//! let __returns = returns::<Result<T, E>, _>();
//! let __call = match admit(__breaker) {
//!     Ok(__call) => __call,
//!     Err(__rejection) => return refuse(&__returns, __rejection.error()),
//! };
//! let __body = __returns.body(move || { .. });
//! __call.run(__returns.classifier(__returns.every_error(), ..), __body)
//! ```
//!
//! The rejection returns before the body's closure exists, so a fallback and the body may both
//! move the arguments, and a future does not keep room for the rejection while the body runs.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Ident, Result, Type};

use crate::capture::Captures;
use crate::function::Function;
use crate::lookup::Lookup;
use crate::options::Options;
use crate::shape::Shape;
use crate::tokens::{Blame, hygienic, is_punct};
use crate::value::{Value, unwrap};
use crate::{output, site};

pub fn function(
    options: &Options,
    function: &Function,
    getter: Option<&Ident>,
) -> Result<TokenStream> {
    let shape = Shape::of(function);
    let lookup = Lookup::new(options, &function.signature, &shape, getter)?;
    let mut setup = lookup.statement;
    if let Some(limit) = options.get("call_timeout") {
        setup.extend(bind_call_timeout(limit, options, &shape)?);
    }
    let call = Call { options, function, shape: &shape, owns_breaker: lookup.is_owned };

    let Captures { whole, allow } = Captures::of(function);
    let body = &function.body;
    let closure = |body: &Group| {
        if whole.is_empty() {
            return hygienic!(move || #body);
        }
        let block = function.block(hygienic!(#whole match () { () => #body }));
        hygienic!(move || #block)
    };
    let statements = match &shape {
        Shape::Sync => {
            let closure = closure(body);
            let guarded = call.guard(hygienic!(#allow let __body = __returns.body(#closure);))?;
            hygienic!(#setup #guarded)
        }
        Shape::Async => {
            let body = with_return_type(body);
            let block = function.block(hygienic!(#whole #body));
            let guarded = call.guard(
                hygienic!(#allow let __body = __returns.future(move || async move #block);),
            )?;
            hygienic!(#setup #guarded)
        }
        Shape::AsyncBlock(tail) => {
            let block = &tail.block;
            let guarded = call.guard(hygienic!(let __body = __returns.future(move || #block);))?;
            tail.rebuild(setup, hygienic!(async move { #guarded }))
        }
        Shape::Future { boxed, tail } => {
            let (import, returns) = (options.import()?, output::nameable(&function.returns));
            let make = match tail {
                None => {
                    let closure = closure(body);
                    hygienic!(__runtime::evaluate::<#returns>(#closure))
                }
                Some(tail) => {
                    let block = &tail.block;
                    let end = hygienic!(__returns.set_aside(__place, #block));
                    let closure = closure(&function.block(tail.rebuild(TokenStream::new(), end)));
                    hygienic!({
                        let mut __tail = ::core::option::Option::None;
                        let __place = &mut __tail;
                        let __early = __runtime::evaluate::<#returns>(#closure);
                        __runtime::Either::tail_or(__tail, __early)
                    })
                }
            };
            let future =
                call.guard_now(hygienic!(#allow let __body = __returns.future(move || #make);))?;
            let future = if *boxed { hygienic!(__runtime::Box::pin(#future)) } else { future };
            hygienic!(#import #setup #future)
        }
    };
    let (head, attributes) = (&function.head, &function.inner_attributes);
    let block = function.block(hygienic!(#(#attributes)* #statements));
    Ok(hygienic!(#head #block))
}

/// The statements of an async body, which has no other way to learn what it returns.
///
/// The `return` is never taken: it gives `?` and coercions their type. As a `match` arm the body
/// trips neither `unused_braces` nor `items_after_statements`.
fn with_return_type(body: &impl ToTokens) -> TokenStream {
    hygienic! {
        if let ::core::option::Option::Some(__result) = __returns.never() {
            return __result;
        }
        match () { () => #body }
    }
}

/// `async |rejection| body`, with the function's return type given to its body.
fn typed_async_closure(closure: &TokenStream) -> TokenStream {
    let tokens: Vec<TokenTree> = closure.clone().into_iter().collect();
    let last_bar = (0..tokens.len()).filter(|&index| is_punct(&tokens[index], '|')).nth(1);
    match last_bar.map(|index| tokens.split_at(index + 1)) {
        Some((_, [minus, arrow, ..])) if is_punct(minus, '-') && is_punct(arrow, '>') => {
            closure.clone()
        }
        Some((head, body)) => {
            let body = with_return_type(&hygienic!(#(#body)*));
            hygienic!(#(#head)* { #body })
        }
        None => closure.clone(),
    }
}

/// Binds `__call_timeout`, which unlike a setting may be known only at run time.
fn bind_call_timeout(limit: &Value, options: &Options, shape: &Shape) -> Result<TokenStream> {
    if matches!(shape, Shape::Sync) {
        return Err(limit.option_error(
            "needs an async function, because a thread cannot be cancelled: \
             use `slow_call` to count slow calls as failures",
        ));
    }
    let duration = limit.duration()?;
    let is_constant = limit.literal().is_some()
        || matches!(&limit.expr, Expr::Path(path) if path.path.get_ident()
            .is_some_and(|name| !name.to_string().contains(char::is_lowercase)));
    let check = if is_constant {
        let (import, check) = (options.import()?, site::bind_checked(limit)?);
        Some(hygienic!(const _: () = { #import #check };))
    } else {
        None
    };
    Ok(hygienic!(let __call_timeout: ::core::time::Duration = { #check #duration };))
}

/// One guarded call, from admission to its result.
struct Call<'a> {
    options: &'a Options,
    function: &'a Function,
    shape: &'a Shape,
    owns_breaker: bool,
}

impl Call<'_> {
    /// `body` binds `__body` to a closure that runs the call or, when it is async, makes its future.
    fn guard(&self, body: TokenStream) -> Result<TokenStream> {
        let (import, result) = (self.options.import()?, self.result_type());
        let breaker = if self.owns_breaker { hygienic!(&__breaker) } else { hygienic!(__breaker) };
        let rejected = self.rejected(hygienic!(__rejection.error()))?;
        let classifier = with_error_text(self.classify()?);
        let (admit, run) = match self.shape {
            Shape::Sync => (hygienic!(admit(#breaker)), hygienic!(__call.run(#classifier, __body))),
            _ => {
                let running = self.running(&classifier)?;
                (hygienic!(admit_async(#breaker).await), hygienic!(#running.await))
            }
        };
        // The body comes before the classifier, whose closure may need a type that only the body
        // reveals: the one behind an `impl Trait`.
        Ok(hygienic!({
            #import
            let __returns = __runtime::returns::<#result, _>();
            let __call = match __runtime::#admit {
                ::core::result::Result::Ok(__call) => __call,
                ::core::result::Result::Err(__rejection) => return #rejected,
            };
            #body
            #run
        }))
    }

    /// The same for a body that does some of its work before it returns a future. That may run only
    /// once the call is admitted, so admission cannot wait for the first poll.
    fn guard_now(&self, body: TokenStream) -> Result<TokenStream> {
        let (result, classify) = (self.result_type(), self.classify()?);
        let inner = if self.owns_breaker { hygienic!(owned) } else { hygienic!(borrowed) };
        let classify = hygienic!(move |__result| __returns.classify(#classify, __result));
        let running = self.running(&with_error_text(classify))?;
        let rejected = self.rejected(hygienic!(__error))?;
        // The future may outlive the arguments, so a closure that reads them runs at once.
        let fallback = self.options.get("fallback");
        let rejected = match fallback.or(self.options.get("map_err")) {
            _ if fallback.is_some_and(|it| !is_sync_closure(it)) => {
                hygienic!(async move { #rejected })
            }
            Some(it) if self.function.has_argument_in(&it.tokens) => {
                hygienic!(::core::future::ready(#rejected))
            }
            _ => hygienic!(__runtime::lazily(move || #rejected)),
        };
        Ok(hygienic!({
            let __returns = __runtime::returns::<#result, _>();
            match __runtime::RawPermit::acquire_promptly(__runtime::#inner(__breaker)) {
                ::core::result::Result::Ok(__call) => {
                    #body
                    __runtime::Either::First { future: __runtime::Prepared::new(#running) }
                }
                ::core::result::Result::Err(__rejection) => {
                    let __error = __rejection.error();
                    __runtime::Either::Second { future: #rejected }
                }
            }
        }))
    }

    /// The future of an admitted call.
    fn running(&self, classifier: &TokenStream) -> Result<TokenStream> {
        let Some(limit) = self.options.get("call_timeout") else {
            return Ok(hygienic!(__runtime::Running::new(__call, #classifier, __body)));
        };
        let timed_out = self.refuse(hygienic!(__timeout))?;
        let on_timeout = hygienic!(move |__timeout| #timed_out);
        let running = hygienic! {
            __runtime::Running::within(__call_timeout, #on_timeout, __call, #classifier, __body)
        };
        Ok(site::if_feature("tokio", running, &limit.option, "`call_timeout`"))
    }

    /// The call's `Result`, where the signature spells it out.
    fn written_result(&self) -> Option<&Type> {
        match self.shape {
            Shape::Sync | Shape::Async => Some(&self.function.returns),
            _ => output::future_output(&self.function.returns),
        }
    }

    fn result_type(&self) -> TokenStream {
        let returns = &self.function.returns;
        match self.written_result() {
            Some(result) => output::nameable(result),
            None if matches!(output::unwrap(returns), Type::ImplTrait(_)) => hygienic!(_),
            None => {
                let future = output::nameable(returns);
                hygienic!(<#future as ::core::future::Future>::Output)
            }
        }
    }

    /// The breaker's error as the function's result. A missing `From` is blamed on the error type.
    fn refuse(&self, error: TokenStream) -> Result<TokenStream> {
        if let Some(map_err) = self.options.get("map_err") {
            let map_err = map_err.callable()?;
            return Ok(hygienic!(__returns.map_err(#map_err, #error)));
        }
        let guilty = self.written_result().map_or(&self.function.returns, output::error_type);
        let blame = Blame::on(guilty);
        let returns = blame.borrow(&hygienic!(__returns));
        Ok(hygienic!(__runtime::refuse(#returns, #error)))
    }

    /// What a call returns that is rejected with `error`.
    fn rejected(&self, error: TokenStream) -> Result<TokenStream> {
        let Some(value) = self.options.get("fallback") else {
            return self.refuse(error);
        };
        let fallback = value.callable()?;
        let closure = if let Expr::Closure(closure) = &value.expr { Some(closure) } else { None };
        let is_sync = matches!(self.shape, Shape::Sync);
        if is_sync && closure.is_some() && !is_sync_closure(value) {
            return Err(value.error("can be async only on an async function: remove `async`"));
        }
        Ok(if closure.is_some_and(|closure| closure.asyncness.is_some()) {
            let fallback = typed_async_closure(fallback);
            hygienic!(__returns.async_fallback(#fallback)(#error).await)
        } else if is_sync || is_sync_closure(value) {
            hygienic!(__returns.fallback(#fallback)(#error))
        } else {
            // Only the compiler knows whether a path names an async function.
            hygienic!(__returns.any_fallback(#fallback, #error).await)
        })
    }

    /// A function from the result to its outcome.
    fn classify(&self) -> Result<TokenStream> {
        Ok(match (self.options.get("classify"), self.options.get("failure_if")) {
            (Some(classify), _) => classify.callable()?.clone(),
            (_, Some(predicate)) => {
                let predicate = predicate.callable()?;
                hygienic!(__returns.failure_if(#predicate))
            }
            _ => hygienic!(__returns.every_error()),
        })
    }
}

/// The runtime's classifier, which also gets the error's text where its type has one.
fn with_error_text(classify: TokenStream) -> TokenStream {
    hygienic!(__returns.classifier(#classify, |__error| __runtime::ErrorText {
        debug: __runtime::Shown(__error).as_debug(),
        display: __runtime::Shown(__error).as_display(),
    }))
}

fn is_sync_closure(value: &Value) -> bool {
    matches!(&value.expr, Expr::Closure(closure)
        if closure.asyncness.is_none() && !matches!(unwrap(&closure.body), Expr::Async(_)))
}
