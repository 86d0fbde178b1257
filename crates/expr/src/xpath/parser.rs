//! Parses XPath 1.0.

use eventlets_model::excerpt;

use super::functions::Function;
use super::lexer::{Token, tokenize};
use super::syntax::{Axis, NodeTest, Start, Step, Term, Type};
use crate::expr::{Comparison, Operator};
use crate::{MAX_NESTING, SyntaxError};

type Parsed<T = Term> = Result<T, SyntaxError>;
type Join = fn(Box<[Term; 2]>) -> Term;

/// The binary operators between `and` and unary minus, loosest first.
const LEVELS: [&[(&str, Join)]; 4] = [
    &[
        ("=", |sides| Term::Compare(Comparison::Equal, sides)),
        ("!=", |sides| Term::Compare(Comparison::NotEqual, sides)),
    ],
    &[
        ("<", |sides| Term::Compare(Comparison::Less, sides)),
        ("<=", |sides| Term::Compare(Comparison::LessOrEqual, sides)),
        (">", |sides| Term::Compare(Comparison::Greater, sides)),
        (">=", |sides| Term::Compare(Comparison::GreaterOrEqual, sides)),
    ],
    &[
        ("+", |sides| Term::Arithmetic(Operator::Add, sides)),
        ("-", |sides| Term::Arithmetic(Operator::Subtract, sides)),
    ],
    &[
        ("*", |sides| Term::Arithmetic(Operator::Multiply, sides)),
        ("div", |sides| Term::Arithmetic(Operator::Divide, sides)),
        ("mod", Term::Modulo),
    ],
];

const NODE_TYPES: [&str; 4] = ["node", "text", "comment", "processing-instruction"];

pub(super) fn parse(source: &str) -> Parsed {
    let mut parser = Parser { source, tokens: tokenize(source)?, at: 0, depth: 0 };
    let term = parser.or()?;
    if parser.peek(0) == Token::End { Ok(term) } else { Err(parser.expected("an operator or the end")) }
}

struct Parser<'a> {
    source: &'a str,
    tokens: Vec<(Token<'a>, usize)>,
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn or(&mut self) -> Parsed {
        let depth = self.depth;
        self.descend()?;
        let term = self.junction("or", Term::Or, |parser| parser.junction("and", Term::And, |p| p.binary(0)));
        self.depth = depth;
        term
    }

    fn junction(
        &mut self,
        word: &str,
        join: fn(Vec<Term>) -> Term,
        operand: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let mut terms = vec![operand(self)?];
        while self.eat(word) {
            terms.push(operand(self)?);
        }
        Ok(if terms.len() == 1 { terms.remove(0) } else { join(terms) })
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let depth = self.depth;
        let term = match LEVELS.get(level) {
            None => self.unary()?,
            Some(operators) => {
                let mut left = self.binary(level + 1)?;
                while let Some((_, join)) = operators.iter().find(|(text, _)| self.eat(text)) {
                    self.descend()?;
                    left = join(Box::new([left, self.binary(level + 1)?]));
                }
                left
            }
        };
        self.depth = depth;
        Ok(term)
    }

    fn unary(&mut self) -> Parsed {
        if self.eat("-") {
            self.descend()?;
            return Ok(Term::Arithmetic(Operator::Multiply, Box::new([Term::Number(-1.0), self.unary()?])));
        }
        let offset = self.offset();
        let mut left = self.path()?;
        while self.eat("|") {
            self.descend()?;
            let right_offset = self.offset();
            left = Term::Union(Box::new([nodes(left, offset)?, nodes(self.path()?, right_offset)?]));
        }
        Ok(left)
    }

    fn path(&mut self) -> Parsed {
        let offset = self.offset();
        let Some(mut term) = self.primary()? else { return self.location_path() };
        if self.peek(0) == Token::Symbol("[") {
            term = Term::Filtered(Box::new(nodes(term, offset)?), self.predicates()?);
        }
        let steps = self.further_steps(Vec::new())?;
        Ok(if steps.is_empty() {
            term
        } else {
            Term::Path(Start::Nodes(Box::new(nodes(term, offset)?)), steps)
        })
    }

    fn location_path(&mut self) -> Parsed {
        if !matches!(self.peek(0), Token::Symbol("/" | "//")) {
            let first = self.step()?;
            return Ok(Term::Path(Start::Context, self.further_steps(vec![first])?));
        }
        let step_follows = matches!(self.peek(1), Token::Name(_) | Token::Symbol("." | ".." | "@" | "*"));
        let is_bare_root = !step_follows && self.eat("/");
        Ok(Term::Path(Start::Root, if is_bare_root { Vec::new() } else { self.further_steps(Vec::new())? }))
    }

    fn further_steps(&mut self, mut steps: Vec<Step>) -> Parsed<Vec<Step>> {
        loop {
            if self.eat("//") {
                steps.push(Step::any_node(Axis::DescendantOrSelf));
            } else if !self.eat("/") {
                return Ok(steps);
            }
            steps.push(self.step()?);
        }
    }

    fn step(&mut self) -> Parsed<Step> {
        if self.eat(".") {
            return Ok(Step::any_node(Axis::Itself));
        }
        if self.eat("..") {
            return Ok(Step::any_node(Axis::Parent));
        }
        let axis = match (self.peek(0), self.peek(1)) {
            (Token::Name(name), Token::Symbol("::")) => {
                let axis = Axis::named(name).ok_or_else(|| self.expected("the name of an axis"))?;
                self.at += 2;
                axis
            }
            _ if self.eat("@") => Axis::Attribute,
            _ => Axis::Child,
        };
        Ok(Step { axis, test: self.node_test()?, predicates: self.predicates()? })
    }

    fn node_test(&mut self) -> Parsed<NodeTest> {
        if self.eat("*") {
            return Ok(NodeTest::AnyName);
        }
        let Token::Name(name) = self.peek(0) else { return Err(self.expected("a name, a path or a value")) };
        self.at += 1;
        if !NODE_TYPES.contains(&name) || !self.eat("(") {
            return Ok(name
                .strip_suffix('*')
                .map_or(NodeTest::Name(name.into()), |p| NodeTest::Prefix(p.into())));
        }
        let test = match (name, self.peek(0)) {
            ("node", _) => NodeTest::Node,
            ("text", _) => NodeTest::Text,
            ("comment", _) => NodeTest::Comment,
            (_, Token::Literal(target)) => {
                self.at += 1;
                NodeTest::Instruction(Some(target.into()))
            }
            _ => NodeTest::Instruction(None),
        };
        self.expect(")").map(|()| test)
    }

    fn predicates(&mut self) -> Parsed<Vec<Term>> {
        let mut predicates = Vec::new();
        while self.eat("[") {
            predicates.push(self.or()?);
            self.expect("]")?;
        }
        Ok(predicates)
    }

    fn primary(&mut self) -> Parsed<Option<Term>> {
        let term = match (self.peek(0), self.peek(1)) {
            (Token::Number(number), _) => Term::Number(number),
            (Token::Literal(text), _) => Term::Literal(text.into()),
            (Token::Name(name), Token::Symbol("(")) if !NODE_TYPES.contains(&name) => {
                return self.call(name).map(Some);
            }
            (Token::Symbol("("), _) => {
                self.at += 1;
                let inner = self.or()?;
                return self.expect(")").map(|()| Some(inner));
            }
            _ => return Ok(None),
        };
        self.at += 1;
        Ok(Some(term))
    }

    fn call(&mut self, name: &str) -> Parsed {
        let offset = self.offset();
        self.at += 2;
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() && !self.eat(",") {
                return Err(self.expected("a comma or )"));
            }
            arguments.push(self.or()?);
        }
        let function =
            Function::resolve(name, &mut arguments).map_err(|message| SyntaxError::new(offset, message))?;
        Ok(Term::Call(function, arguments))
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(SyntaxError::too_deep(self.offset())) } else { Ok(()) }
    }

    fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens.get(self.at + ahead).map_or(Token::End, |(token, _)| *token)
    }

    fn offset(&self) -> usize {
        self.tokens[self.at].1
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = match self.peek(0) {
            Token::Symbol(symbol) => symbol == text,
            Token::Name(name) => name == text,
            _ => false,
        };
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(symbol)) }
    }

    fn expected(&self, what: &str) -> SyntaxError {
        let found = match self.tokens.get(self.at + 1) {
            Some((_, end)) => format!("found {}", excerpt(self.source[self.offset()..*end].trim())),
            None => "the XPath ends".to_owned(),
        };
        SyntaxError::new(self.offset(), format!("expected {what}, but {found}"))
    }
}

fn nodes(term: Term, offset: usize) -> Parsed {
    if term.yields() == Type::Nodes {
        Ok(term)
    } else {
        Err(SyntaxError::new(offset, "expected a path here"))
    }
}
