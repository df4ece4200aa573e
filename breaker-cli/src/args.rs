//! The command line.

use std::time::Duration;

use breaker_runtime::__admin::limits;
use clap::{Parser, Subcommand};

/// Shows and steers the circuit breakers in a shared store
#[derive(Parser)]
#[command(name = "breakerctl", version, next_help_heading = "Common options")]
pub struct Args {
    /// The store's URL, or its name (redis, postgres, mongodb) to take the URL from
    /// BREAKER_<NAME>_URL. By default, the store whose variable is set, or else Redis at
    /// 127.0.0.1:6379
    #[arg(long, global = true, value_name = "URL|NAME")]
    pub store: Option<String>,

    /// The namespace of the breakers
    #[arg(long, global = true, env = "BREAKER_NAMESPACE")]
    pub namespace: Option<String>,

    /// Print JSON instead of a table
    #[arg(long, global = true)]
    pub json: bool,

    #[command(subcommand)]
    pub action: Action,
}

#[derive(Subcommand)]
pub enum Action {
    /// List every breaker and key
    List,
    /// Show one breaker and its keys, with why and since when each is in its state
    Show(Subject),
    /// List breakers, and then print each change of state
    Watch(Watch),
    /// Reject every call, in every process, until a reset
    Open(Force),
    /// Run every call whatever fails, in every process, until a reset
    Close(Force),
    /// End any force or break, and clear the counts
    Reset(Order),
}

#[derive(clap::Args)]
pub struct Subject {
    /// The breaker's name
    #[arg(value_parser = name)]
    pub name: String,

    /// Only this key: whole, or as `list` shows it
    #[arg(long, allow_negative_numbers = true)]
    pub key: Option<String>,
}

#[derive(clap::Args)]
pub struct Order {
    #[command(flatten)]
    pub subject: Subject,

    /// Go ahead even if the store has not heard of this name or key. The key has to be whole
    #[arg(long)]
    pub create: bool,
}

#[derive(clap::Args)]
pub struct Force {
    #[command(flatten)]
    pub order: Order,

    /// End the force after this long, such as 10m or "1h 30m"
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    pub span: Option<Duration>,
}

#[derive(clap::Args)]
pub struct Watch {
    /// Only this breaker and its keys
    #[arg(value_parser = name)]
    pub name: Option<String>,

    /// Only this key: whole, or as `list` shows it
    #[arg(long, requires = "name", allow_negative_numbers = true)]
    pub key: Option<String>,

    /// How often to list again, for the changes that the store does not announce
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2s")]
    pub interval: Duration,
}

fn name(text: &str) -> Result<String, &'static str> {
    limits::name(text).map(|()| text.to_owned())
}

fn duration(text: &str) -> Result<Duration, String> {
    let span = limits::parse_duration(text.trim()).map_err(|cause| cause.to_string())?;
    limits::duration(span)?;
    Ok(span)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(text: &str) -> Result<Option<Duration>, String> {
        match Args::try_parse_from(["breakerctl", "open", "db", "--for", text]) {
            Ok(Args { action: Action::Open(force), .. }) => Ok(force.span),
            Ok(_) => panic!("not `open`"),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn a_force_lasts_from_a_millisecond_to_a_day() {
        assert_eq!(span(" 1h 30m "), Ok(Some(Duration::from_secs(5_400))));
        for (text, cause) in
            [("10M", "`M` is months"), ("0s", "at least 1 ms"), ("10", "unit needed")]
        {
            assert!(span(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
