use std::{fmt, io};

pub enum Error {
    Message(String),
    Output(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message(message) => f.write_str(message),
            Self::Output(cause) => write!(f, "cannot write the output: {cause}"),
        }
    }
}
