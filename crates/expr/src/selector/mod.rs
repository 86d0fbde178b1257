//! JMS 1.1 message selectors (section 3.8.1 of the specification).

mod lexer;
mod parser;

pub(crate) use parser::{parse, parse_path};

#[cfg(test)]
mod tests;
