//! Parses a selector, and refuses what its literals show to be ill-typed.

use eventlets_model::{Path, excerpt};

use super::lexer::{Lexeme, Symbol, Token, tokenize};
use crate::expr::{Comparison, Constant, Expr, Operator};
use crate::like::Like;
use crate::{MAX_NESTING, SyntaxError};

type Parsed = Result<Expr, SyntaxError>;

/// Returns the condition, and doubts about parts that are legal but never hold.
pub(crate) fn parse(source: &str) -> Result<(Expr, Vec<SyntaxError>), SyntaxError> {
    let mut parser = Parser { lexemes: tokenize(source)?, at: 0, depth: 0, doubts: Vec::new() };
    if matches!(parser.peek().token, Token::End) {
        return Ok((Expr::Constant(Constant::Bool(true)), Vec::new()));
    }
    let expr = parser.typed(Type::Condition, Parser::or)?;
    match parser.peek().token {
        Token::End => Ok((expr, parser.doubts)),
        _ => Err(parser.expected("an operator or the end")),
    }
}

/// Reads a lone attribute name, dotted or back-quoted.
pub(crate) fn parse_path(source: &str) -> Result<Path, SyntaxError> {
    match &tokenize(source)?[..] {
        [Lexeme { token: Token::Name(steps), .. }, _end] => Ok(Path::new(steps)),
        _ => Err(SyntaxError::new(0, "expected the name of an attribute")),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Condition,
    Number,
    Text,
}

impl Type {
    /// `None` for an attribute, which can be anything.
    fn of(expr: &Expr) -> Option<Self> {
        match expr {
            Expr::Attribute(..) => None,
            Expr::Constant(Constant::Text(_)) => Some(Self::Text),
            Expr::Constant(Constant::Int(_) | Constant::BigInt(_) | Constant::Float(_))
            | Expr::Arithmetic(..) => Some(Self::Number),
            _ => Some(Self::Condition),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Condition => "a condition",
            Self::Number => "a number",
            Self::Text => "text",
        }
    }

    fn require(self, expr: &Expr, offset: usize) -> Result<(), SyntaxError> {
        match Self::of(expr) {
            Some(found) if found != self => Err(SyntaxError::new(
                offset,
                format!("expected {}, but this is {}", self.name(), found.name()),
            )),
            _ => Ok(()),
        }
    }
}

struct Parser<'a> {
    lexemes: Vec<Lexeme<'a>>,
    at: usize,
    depth: usize,
    doubts: Vec<SyntaxError>,
}

impl Parser<'_> {
    fn or(&mut self) -> Parsed {
        self.junction(Symbol::Or, Self::and, Expr::Or)
    }

    fn and(&mut self) -> Parsed {
        self.junction(Symbol::And, Self::not, Expr::And)
    }

    fn junction(
        &mut self,
        symbol: Symbol,
        term: fn(&mut Self) -> Parsed,
        join: fn(Vec<Expr>) -> Expr,
    ) -> Parsed {
        let offset = self.peek().offset;
        let first = term(self)?;
        if self.symbol() != Some(symbol) {
            return Ok(first);
        }
        Type::Condition.require(&first, offset)?;
        let mut terms = vec![first];
        while self.eat(symbol) {
            terms.push(self.typed(Type::Condition, term)?);
        }
        Ok(join(terms))
    }

    fn not(&mut self) -> Parsed {
        if !self.eat(Symbol::Not) {
            return self.nested(Self::equality);
        }
        Ok(negate(self.nested(|parser| parser.typed(Type::Condition, Self::not))?))
    }

    fn equality(&mut self) -> Parsed {
        let mut left = self.predicate()?;
        while let Some(Symbol::Compare(comparison)) = self.symbol() {
            if !comparison.is_equality() {
                return Err(SyntaxError::new(
                    self.peek().offset,
                    "comparisons do not chain; use BETWEEN or AND",
                ));
            }
            self.at += 1;
            self.descend()?;
            left = compare(comparison, left, self.predicate()?);
        }
        Ok(left)
    }

    fn predicate(&mut self) -> Parsed {
        let offset = self.peek().offset;
        let subject = self.sum()?;
        if let Some(Symbol::Compare(comparison)) = self.symbol().filter(|symbol| is_ordering(*symbol)) {
            self.at += 1;
            self.doubt_order(&subject, offset);
            return Ok(compare(comparison, subject, self.ordered()?));
        }
        if self.eat(Symbol::Is) {
            let negated = self.eat(Symbol::Not);
            self.expect(Symbol::Null, "NULL")?;
            let test = Expr::IsNull(Box::new(subject));
            return Ok(if negated { negate(test) } else { test });
        }
        // It is no keyword, so that an attribute can be called so.
        if self.peek().text.eq_ignore_ascii_case("among") {
            self.at += 1;
            let text = if let Token::Constant(Constant::Text(text)) = &self.peek().token { text } else { "" };
            let intervals = eventlets_blinding::Among::parse(text)
                .ok_or_else(|| self.expected("thresholds that are blinded with at least 2048 bits"))?;
            self.at += 1;
            return Ok(Expr::Call(crate::Function::Among(intervals.into()), vec![subject]));
        }
        let negated = self.eat(Symbol::Not);
        if self.eat(Symbol::Between) {
            return self.between(subject, offset, negated);
        }
        let rest = match self.symbol() {
            Some(Symbol::In) => Self::list,
            Some(Symbol::Like) => Self::like,
            _ if negated => return Err(self.expected("BETWEEN, IN or LIKE")),
            _ => return Ok(subject),
        };
        Type::Text.require(&subject, offset)?;
        self.at += 1;
        let test = rest(self, Box::new(subject))?;
        Ok(if negated { negate(test) } else { test })
    }

    fn between(&mut self, subject: Expr, offset: usize, negated: bool) -> Parsed {
        // The subject is copied below, which nested conditions would make exponential.
        if Type::of(&subject) == Some(Type::Condition) {
            Type::Number.require(&subject, offset)?;
        }
        let low = self.ordered()?;
        self.expect(Symbol::And, "AND")?;
        let high = self.ordered()?;
        let bounds = |below, above| vec![compare(below, subject.clone(), low), compare(above, subject, high)];
        Ok(if negated {
            Expr::Or(bounds(Comparison::Less, Comparison::Greater))
        } else {
            Expr::And(bounds(Comparison::GreaterOrEqual, Comparison::LessOrEqual))
        })
    }

    fn list(&mut self, subject: Box<Expr>) -> Parsed {
        self.expect(Symbol::Open, "a list in parentheses")?;
        let item = "text in 'quotes' (for numbers, write x = 1 OR x = 2)";
        let mut list = vec![self.text(item)?];
        while self.eat(Symbol::Comma) {
            list.push(self.text(item)?);
        }
        self.expect(Symbol::Close, "a comma or )")?;
        list.sort_unstable();
        Ok(Expr::In(subject, list))
    }

    fn like(&mut self, subject: Box<Expr>) -> Parsed {
        let pattern = self.text("a pattern in 'quotes'")?;
        let mut escape = None;
        if self.eat(Symbol::Escape) {
            let offset = self.peek().offset;
            let character = self.text("a character in 'quotes'")?.parse();
            escape =
                Some(character.map_err(|_| SyntaxError::new(offset, "ESCAPE takes exactly one character"))?);
        }
        Ok(Expr::Like(subject, Like::new(&pattern, escape)))
    }

    /// An operand of `<`, `>` or BETWEEN.
    fn ordered(&mut self) -> Parsed {
        let offset = self.peek().offset;
        let operand = self.sum()?;
        self.doubt_order(&operand, offset);
        Ok(operand)
    }

    fn doubt_order(&mut self, operand: &Expr, offset: usize) {
        if Type::of(operand).is_some_and(|found| found != Type::Number) {
            let message = "only numbers have an order in a selector, so this comparison never holds";
            self.doubts.push(SyntaxError::new(offset, message));
        }
    }

    fn sum(&mut self) -> Parsed {
        self.arithmetic([Operator::Add, Operator::Subtract], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.arithmetic([Operator::Multiply, Operator::Divide], Self::signed)
    }

    fn arithmetic(&mut self, operators: [Operator; 2], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let (offset, depth) = (self.peek().offset, self.depth);
        let mut left = operand(self)?;
        while let Some(operator) =
            operators.into_iter().find(|operator| self.eat(Symbol::Operator(*operator)))
        {
            Type::Number.require(&left, offset)?;
            self.descend()?;
            left = Expr::Arithmetic(operator, Box::new([left, self.typed(Type::Number, operand)?]));
        }
        self.depth = depth;
        Ok(left)
    }

    fn signed(&mut self) -> Parsed {
        let negative = self.eat(Symbol::Operator(Operator::Subtract));
        if !negative && !self.eat(Symbol::Operator(Operator::Add)) {
            return self.primary();
        }
        Ok(match self.nested(|parser| parser.typed(Type::Number, Self::signed))? {
            constant @ Expr::Constant(_) if !negative => constant,
            Expr::Constant(Constant::Float(float)) => Expr::Constant(Constant::Float(-float)),
            Expr::Constant(Constant::Int(int)) if int != i64::MIN => Expr::Constant(Constant::Int(-int)),
            Expr::Constant(Constant::BigInt(digits)) if !digits.starts_with('-') => {
                let digits = format!("-{digits}");
                Expr::Constant(digits.parse().map_or(Constant::BigInt(digits), Constant::Int))
            }
            operand => {
                let sign = Expr::Constant(Constant::Int(if negative { -1 } else { 1 }));
                Expr::Arithmetic(Operator::Multiply, Box::new([sign, operand]))
            }
        })
    }

    fn primary(&mut self) -> Parsed {
        let Lexeme { token, offset, .. } = self.peek();
        let expr = match token {
            Token::Constant(constant) => Expr::Constant(constant.clone()),
            Token::Name(steps) => Expr::Attribute(Path::new(steps)),
            Token::Symbol(Symbol::Null) => {
                return Err(SyntaxError::new(*offset, "test for NULL with IS NULL"));
            }
            Token::Symbol(Symbol::Open) => {
                self.at += 1;
                let inner = self.or()?;
                self.expect(Symbol::Close, "an operator or )")?;
                return Ok(inner);
            }
            _ => return Err(self.expected("a name or a value")),
        };
        let offset = *offset;
        self.at += 1;
        if matches!(expr, Expr::Attribute(..)) && self.symbol() == Some(Symbol::Open) {
            return Err(SyntaxError::new(
                offset,
                "selectors have no functions; an XPath filter must start with /",
            ));
        }
        Ok(expr)
    }

    fn typed(&mut self, wanted: Type, rule: fn(&mut Self) -> Parsed) -> Parsed {
        let offset = self.peek().offset;
        let expr = rule(self)?;
        wanted.require(&expr, offset)?;
        Ok(expr)
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        let depth = self.depth;
        self.descend()?;
        let expr = rule(self);
        self.depth = depth;
        expr
    }

    fn descend(&mut self) -> Result<(), SyntaxError> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(SyntaxError::too_deep(self.peek().offset)) } else { Ok(()) }
    }

    fn text(&mut self, what: &str) -> Result<String, SyntaxError> {
        let Token::Constant(Constant::Text(text)) = self.peek().token.clone() else {
            return Err(self.expected(what));
        };
        self.at += 1;
        Ok(text)
    }

    fn peek(&self) -> &Lexeme<'_> {
        &self.lexemes[self.at]
    }

    fn symbol(&self) -> Option<Symbol> {
        if let Token::Symbol(symbol) = self.peek().token { Some(symbol) } else { None }
    }

    fn eat(&mut self, symbol: Symbol) -> bool {
        let found = self.symbol() == Some(symbol);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: Symbol, what: &str) -> Result<(), SyntaxError> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(what)) }
    }

    fn expected(&self, what: &str) -> SyntaxError {
        let Lexeme { token, offset, text } = self.peek();
        let found = match token {
            Token::End => "the filter ends".to_owned(),
            Token::Symbol(_) if text.starts_with(char::is_alphabetic) => {
                format!("found the reserved word {text}")
            }
            _ => format!("found {}", excerpt(text)),
        };
        SyntaxError::new(*offset, format!("expected {what}, but {found}"))
    }
}

fn is_ordering(symbol: Symbol) -> bool {
    matches!(symbol, Symbol::Compare(comparison) if !comparison.is_equality())
}

fn compare(comparison: Comparison, left: Expr, right: Expr) -> Expr {
    Expr::Compare(comparison, Box::new([left, right]))
}

fn negate(expr: Expr) -> Expr {
    Expr::Not(Box::new(expr))
}
