//! The `#[circuit_breaker]` attribute. Use it through `breaker-runtime`.
//!
//! The stages are `options` (with `value`), then `function` (with `shape` and `output`), then
//! `expand` (with `lookup`, `site` and `capture`). `impl_block` takes each method through them. The
//! generated code only calls the runtime.

mod capture;
mod expand;
mod function;
mod impl_block;
mod lookup;
mod options;
mod output;
mod shape;
mod site;
mod suggest;
mod tokens;
mod value;

use proc_macro::TokenStream;

use crate::function::Function;
use crate::impl_block::ImplBlock;
use crate::options::Options;

// Documented on its re-export, where the examples can use the runtime.
#[proc_macro_attribute]
pub fn circuit_breaker(options: TokenStream, item: TokenStream) -> TokenStream {
    let (expansion, unguarded) = match ImplBlock::parse(item.clone().into()) {
        Some(block) => (block.expand(options.into()), block.unguarded().into()),
        None => (expand_function(options, item.clone()), item),
    };
    match expansion {
        Ok(expansion) => expansion.into(),
        // Without the item, each of its callers would add an error of its own.
        Err(error) => TokenStream::from_iter([error.into_compile_error().into(), unguarded]),
    }
}

fn expand_function(
    options: TokenStream,
    item: TokenStream,
) -> syn::Result<proc_macro2::TokenStream> {
    let options: Options = syn::parse(options)?;
    let function: Function = syn::parse(item)?;
    expand::function(&options, &function, None)
}
