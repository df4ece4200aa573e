//! The value of an option, read as one kind or another.
//!
//! Only kinds are checked here. The ranges are the runtime's, and `site` asserts them.

use proc_macro2::{Literal, TokenStream};
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, Lit, Path, Result};

use crate::suggest;
use crate::tokens::{Blame, hygienic, keep_precedence};

/// The names of the runtime's `StoreKind`, which this crate cannot import. Each is also a feature.
const SHARED_STORES: [&str; 3] = ["redis", "postgres", "mongodb"];

/// What an option takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Name,
    Store,
    /// Written bare, it is `true`.
    Flag,
    Count,
    Duration,
    Share,
    /// Anything that concerns the annotated function and not its breaker.
    PerFunction,
}

#[derive(Clone)]
pub struct Value {
    pub option: Ident,
    pub kind: Kind,
    /// The value as written.
    pub tokens: TokenStream,
    /// The value as parsed, for looking at its form.
    pub expr: Expr,
    example: &'static str,
}

pub enum Store {
    Memory,
    Shared(&'static str),
    Function,
}

impl Value {
    pub fn parse(
        option: Ident,
        example: &'static str,
        kind: Kind,
        input: ParseStream,
    ) -> Result<Self> {
        let mut cursor = input.cursor();
        let expr = unwrap(&input.parse()?).clone();
        let mut tokens = TokenStream::new();
        while let Some((token, next)) = cursor.token_tree().filter(|_| cursor < input.cursor()) {
            tokens.extend([keep_precedence(token)]);
            cursor = next;
        }
        Ok(Self { option, kind, tokens, expr, example })
    }

    pub fn blame(&self) -> Blame {
        Blame::on(&self.tokens)
    }

    /// An error on the value. The message goes on from the option's name.
    pub fn error(&self, message: &str) -> Error {
        Error::new_spanned(&self.tokens, format!("`{}` {message}", self.option))
    }

    /// An error on the option's name. The message goes on from that name.
    pub fn option_error(&self, message: &str) -> Error {
        Error::new(self.option.span(), format!("`{}` {message}", self.option))
    }

    fn wrong_kind(&self, kind: &str, fix: Option<String>) -> Error {
        self.error(&match fix {
            Some(fix) => format!("takes {kind}: write `{fix}`"),
            None => format!("takes {kind}, such as `{}`", self.example),
        })
    }

    pub fn literal(&self) -> Option<&Lit> {
        match &self.expr {
            Expr::Lit(literal) => Some(&literal.lit),
            _ => None,
        }
    }

    pub fn reads_self(&self) -> bool {
        let mut expr = &self.expr;
        loop {
            expr = match unwrap(expr) {
                Expr::Field(field) => &field.base,
                Expr::MethodCall(call) => &call.receiver,
                other => return matches!(other, Expr::Path(path) if path.path.is_ident("self")),
            };
        }
    }

    fn is_negative(&self) -> bool {
        matches!(&self.expr, Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Neg(_)))
    }

    /// The type and the value of a name, a setting or `call_timeout`.
    pub fn constant(&self) -> Result<(TokenStream, TokenStream)> {
        Ok(match self.kind {
            Kind::Name => (hygienic!(&::core::primitive::str), self.text()?),
            Kind::Flag => (hygienic!(::core::primitive::bool), self.flag()?),
            Kind::Count => (hygienic!(::core::primitive::u32), self.count()?),
            Kind::Share => (hygienic!(::core::primitive::f64), self.share()?),
            _ => (hygienic!(::core::time::Duration), self.duration()?),
        })
    }

    /// A `&'static str`.
    fn text(&self) -> Result<TokenStream> {
        match self.literal() {
            None | Some(Lit::Str(_)) => Ok(self.tokens.clone()),
            Some(_) => Err(self.wrong_kind("a string", None)),
        }
    }

    /// A `bool`.
    fn flag(&self) -> Result<TokenStream> {
        match self.literal() {
            None | Some(Lit::Bool(_)) => Ok(self.tokens.clone()),
            Some(_) => {
                Err(self.wrong_kind("`true`, `false` or no value", Some(self.option.to_string())))
            }
        }
    }

    /// A `u32`.
    fn count(&self) -> Result<TokenStream> {
        let fix = match self.literal() {
            None if !self.is_negative() => return Ok(self.tokens.clone()),
            Some(Lit::Int(number)) if number.base10_parse::<u32>().is_ok() => {
                if matches!(number.suffix(), "" | "u32") {
                    return Ok(self.tokens.clone());
                }
                Some(number.base10_digits().to_owned())
            }
            Some(Lit::Str(text)) => text.value().trim().parse::<u32>().ok().map(|n| n.to_string()),
            _ => None,
        };
        Err(self.wrong_kind("a positive whole number that fits a `u32`", fix))
    }

    /// An `f64`.
    fn share(&self) -> Result<TokenStream> {
        let number = match self.literal() {
            None => return Ok(self.tokens.clone()),
            Some(Lit::Float(number)) => number.base10_parse().ok(),
            Some(Lit::Int(number)) => number.base10_parse().ok(),
            Some(Lit::Str(text)) => text.value().trim_matches([' ', '%']).parse::<f64>().ok(),
            Some(_) => None,
        };
        let is_text = matches!(self.literal(), Some(Lit::Str(_)));
        match number.filter(|number| number.is_finite()) {
            Some(percent) if percent > 1.0 && percent < 100.0 => {
                // Dividing 33.3 by 100 would print as 0.33299999999999996.
                let share = (percent * 1e6).round() / 1e8;
                Err(self.wrong_kind("a share, not a percentage", Some(share.to_string())))
            }
            Some(share) if !is_text => Ok(Literal::f64_unsuffixed(share).into_token_stream()),
            other => {
                let fix = other.filter(|share| (0.0..1.0).contains(share));
                Err(self.wrong_kind("a number", fix.map(|share| share.to_string())))
            }
        }
    }

    /// A `Duration`.
    pub fn duration(&self) -> Result<TokenStream> {
        let (digits, unit) = match self.literal() {
            None if self.is_negative() => return Err(self.wrong_kind("a duration", None)),
            None => return Ok(self.tokens.clone()),
            Some(Lit::Str(text)) => return self.parse_duration(text.value().trim()),
            Some(Lit::Int(number)) => (number.base10_digits(), number.suffix()),
            Some(Lit::Float(number)) => (number.base10_digits(), number.suffix()),
            Some(_) => return Err(self.wrong_kind("a duration", None)),
        };
        let as_written = format!("{digits}{unit}");
        let has_unit = !unit.is_empty() && humantime::parse_duration(&as_written).is_ok();
        let fix = if has_unit { format!("\"{as_written}\"") } else { format!("\"{digits}s\"") };
        Err(self.wrong_kind("a string with a unit", Some(fix)))
    }

    fn parse_duration(&self, text: &str) -> Result<TokenStream> {
        // humantime panics on a sum of exactly 2^64 seconds.
        let parsed = std::panic::catch_unwind(|| humantime::parse_duration(text));
        match parsed.unwrap_or(Ok(std::time::Duration::MAX)) {
            Ok(duration) => {
                let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
                Ok(hygienic!(::core::time::Duration::new(#seconds, #nanos)))
            }
            Err(_)
                if text.parse::<f64>().is_ok_and(|number| number.is_finite() && number > 0.0) =>
            {
                Err(self.error(&format!("lacks a unit: write `\"{text}s\"` or `\"{text}ms\"`")))
            }
            Err(_) => Err(self.error(
                "is not a duration: write numbers with the units `ms`, `s`, `m` or `h`, \
                 such as `\"250ms\"` or `\"1m 30s\"`",
            )),
        }
    }

    /// A closure, or anything else that can be called.
    pub fn callable(&self) -> Result<&TokenStream> {
        const KIND: &str = "a closure or the path of a function";
        match self.literal() {
            None => Ok(&self.tokens),
            Some(Lit::Str(text)) if text.parse::<Path>().is_ok() => {
                Err(self.wrong_kind(KIND, Some(text.value())))
            }
            Some(_) => Err(self.wrong_kind(KIND, None)),
        }
    }

    /// A path, bare or in quotes.
    pub fn path(&self) -> Result<Path> {
        match (&self.expr, self.literal()) {
            (Expr::Path(path), _) => Some(path.path.clone()),
            (_, Some(Lit::Str(text))) => text.parse().ok(),
            _ => None,
        }
        .ok_or_else(|| self.wrong_kind("a path", None))
    }

    pub fn store(&self) -> Result<Store> {
        const KIND: &str = "the name of a store or the path of a function that returns one";
        let written = match (&self.expr, self.literal()) {
            (_, Some(Lit::Str(text))) => text.value(),
            (Expr::Path(_), _) => return Ok(Store::Function),
            (Expr::Call(call), _) if call.args.is_empty() => {
                let path = call.func.to_token_stream().to_string().replace(' ', "");
                return Err(self.wrong_kind(KIND, Some(path)));
            }
            _ => return Err(self.wrong_kind(KIND, None)),
        };
        let name = written.trim().to_lowercase();
        if name == "memory" {
            return Ok(Store::Memory);
        }
        if let Some(shared) = SHARED_STORES.into_iter().find(|store| *store == name) {
            return Ok(Store::Shared(shared));
        }
        // An address may hold a password, so the message does not repeat it.
        if name.contains(':') && !name.contains("::") {
            let [others @ .., last] =
                SHARED_STORES.map(|store| format!("`BREAKER_{}_URL`", store.to_uppercase()));
            return Err(self.error(&format!(
                "takes the name of a store, such as `\"redis\"`, not its address: that comes from \
                 {} or {last}",
                others.join(", ")
            )));
        }
        let known = [&["memory"][..], &SHARED_STORES].concat();
        let help = suggest::instead_of(&name, &known, |store| format!("`\"{store}\"`"));
        Err(Error::new_spanned(&self.tokens, format!("unknown store: {help}")))
    }
}

/// Looks through parentheses, and the invisible ones around a `macro_rules!` fragment.
pub fn unwrap(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => unwrap(&group.expr),
        Expr::Paren(paren) => unwrap(&paren.expr),
        other => other,
    }
}
