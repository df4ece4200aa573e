//! How a call finds its breaker.

use proc_macro2::TokenStream;
use syn::{Expr, FnArg, Ident, Pat, Path, ReceiverKind, Result, Signature, Type, UnOp};

use crate::function::binds;
use crate::options::Options;
use crate::shape::Shape;
use crate::tokens::{find_ident, hygienic};
use crate::value::{Value, unwrap};
use crate::{output, site};

pub struct Lookup {
    /// Binds `__breaker`. It runs first, while the arguments are all there.
    pub statement: TokenStream,
    /// Whether that is a `Breaker`, and not a reference to one.
    pub is_owned: bool,
}

impl Lookup {
    /// `getter` is the function that gives the breaker of an annotated `impl`.
    pub fn new(
        options: &Options,
        signature: &Signature,
        shape: &Shape,
        getter: Option<&Ident>,
    ) -> Result<Self> {
        let given = options.get("breaker");
        let parent = match (given, getter) {
            (Some(value), _) => value.blame().borrow(&value.tokens),
            (None, Some(getter)) => hygienic!(#getter()),
            (None, None) => {
                let site = site::declare(options, None)?;
                hygienic!({ #site })
            }
        };
        let (breaker, is_owned) = match (options.get("key"), given) {
            (Some(key), _) => {
                let key = key.blame().borrow(&key.tokens);
                (hygienic!(__runtime::breaker(#parent).key(#key)), true)
            }
            // A clone writes to memory that all threads share, so it is the last resort.
            (None, Some(value)) if !can_borrow(value, signature, shape) => {
                (hygienic!(__runtime::hold(__runtime::breaker(#parent))), true)
            }
            (None, Some(_)) => (hygienic!(__runtime::breaker(#parent)), false),
            (None, None) => (parent, false),
        };
        let import = options.import()?;
        Ok(Self { statement: hygienic!(let __breaker = { #import #breaker };), is_owned })
    }
}

/// Whether a borrow of the breaker can last for the call, whatever the body does.
fn can_borrow(breaker: &Value, signature: &Signature, shape: &Shape) -> bool {
    let Some(root) = root(&breaker.expr) else {
        return false;
    };
    let Some(name) = root.get_ident().map(ToString::to_string) else {
        return true;
    };
    let mut parameters = signature.inputs.iter().filter(|input| binds(input, &name)).peekable();
    if parameters.peek().is_none() {
        return true; // A static.
    }
    // A future that is returned may have to outlive the argument, unless it holds it anyway.
    let outlives_call = match shape {
        Shape::Sync | Shape::Async => true,
        Shape::AsyncBlock(tail) => find_ident(tail.block.clone(), &name).is_some(),
        Shape::Future { .. } => false,
    };
    outlives_call && parameters.all(is_shared_reference)
}

/// The variable or static that a place such as `self.breakers[0]` is part of.
///
/// Anything with a call in it has none, as it may hold a lock's guard.
fn root(expr: &Expr) -> Option<&Path> {
    match unwrap(expr) {
        Expr::Path(path) => Some(&path.path),
        Expr::Field(field) => root(&field.base),
        Expr::Index(index) => root(&index.expr),
        Expr::Reference(reference) => root(&reference.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => root(&unary.expr),
        _ => None,
    }
}

fn is_shared_reference(parameter: &FnArg) -> bool {
    let is_shared = |ty: &Type| matches!(output::unwrap(ty), Type::Reference(reference) if reference.mutability.is_none());
    match parameter {
        FnArg::Receiver(receiver) => match &receiver.kind {
            ReceiverKind::Reference(_, _, mutability) => mutability.is_none(),
            ReceiverKind::Typed(_, ty) => is_shared(ty),
            _ => false,
        },
        FnArg::Typed(typed) => matches!(*typed.pat, Pat::Ident(_)) && is_shared(&typed.ty),
    }
}
