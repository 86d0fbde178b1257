//! Expressions. From the weakest operator to the strongest: `or`, `and`, `not`, comparisons, `||`, `+`, `*`.

use eventlets_expr::{Comparison, Constant, Function, Like, Operator, Quantifier, SyntaxError};

use super::tree::{Form, Node, Question, Step, Term};
use super::{Parser, unsupported};
use crate::Parsed;

const COMPARISONS: [(&str, Comparison); 7] = [
    ("=", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<>", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];

const JAVA_CLASSES: [&str; 7] = ["java", "Integer", "Long", "Double", "Float", "Boolean", "String"];

pub(super) fn node(at: usize, form: Form, parts: Vec<Node>) -> Node {
    Node { at, form, parts }
}

fn negated(is_negated: bool, inner: Node) -> Node {
    if is_negated { node(inner.at, Form::Not, vec![inner]) } else { inner }
}

impl Parser<'_> {
    pub(super) fn term(&mut self) -> Parsed<Term> {
        self.term_of(Self::expression)
    }

    pub(super) fn term_of(&mut self, parse: fn(&mut Self) -> Parsed<Node>) -> Parsed<Term> {
        let start = self.next;
        Ok(Term { node: parse(self)?, text: self.text_since(start) })
    }

    pub(super) fn expression(&mut self) -> Parsed<Node> {
        self.nested(|parser| {
            parser.joined("or", Form::Or, |parser| parser.joined("and", Form::And, Self::negation))
        })
    }

    fn joined(
        &mut self,
        separator: &str,
        form: Form,
        part: impl FnMut(&mut Self) -> Parsed<Node>,
    ) -> Parsed<Node> {
        let (at, mut parts) = (self.at(), self.list(separator, part)?);
        Ok(if parts.len() == 1 { parts.remove(0) } else { node(at, form, parts) })
    }

    fn negation(&mut self) -> Parsed<Node> {
        let at = self.at();
        if self.take("not") {
            Ok(node(at, Form::Not, vec![self.nested(Self::negation)?]))
        } else {
            self.comparisons()
        }
    }

    fn comparisons(&mut self) -> Parsed<Node> {
        let (mut left, depth) = (self.concatenation()?, self.depth);
        loop {
            self.refuse(&[
                ("&", "a bitwise operator"),
                ("^", "a bitwise operator"),
                ("|", "a bitwise operator"),
                ("=>", "a lambda (`=>`)"),
            ])?;
            let at = self.at();
            let is_negated = ["in", "between", "like", "regexp"].iter().any(|word| self.is_ahead(1, word))
                && self.take("not");
            left = if let Some(comparison) = self.take_one(&COMPARISONS) {
                match self.take_one(&[
                    ("any (", Quantifier::Any),
                    ("some (", Quantifier::Any),
                    ("all (", Quantifier::All),
                ]) {
                    Some(quantifier) => self.quantified(left, quantifier, comparison)?,
                    None => node(at, Form::Compare(comparison), vec![left, self.concatenation()?]),
                }
            } else if let Some(is_not) = self.take_one(&[("is not", true), ("is", false)]) {
                negated(is_not, node(at, Form::Function(Function::Is), vec![left, self.concatenation()?]))
            } else if self.take("between") {
                let bounds = [self.concatenation()?, self.expect("and").and_then(|()| self.concatenation())?];
                node(
                    at,
                    Form::Function(Function::Between { is_negated, is_open: [false; 2] }),
                    [left].into_iter().chain(bounds).collect(),
                )
            } else if self.take("in") {
                self.membership(left, is_negated)?
            } else if self.take("like") {
                negated(is_negated, node(at, Form::Like(self.like()?), vec![left]))
            } else if self.take("regexp") {
                let pattern_at = self.at();
                let pattern = Function::regexp(&self.text_literal()?).map_err(|cause| {
                    SyntaxError::new(pattern_at, format!("the regular expression: {cause}"))
                })?;
                negated(is_negated, node(at, Form::Function(pattern), vec![left]))
            } else {
                self.depth = depth;
                return Ok(left);
            };
            self.deepen()?;
        }
    }

    fn like(&mut self) -> Parsed<Like> {
        let pattern = self.text_literal()?;
        if !self.take("escape") {
            return Ok(Like::new(&pattern, Some('\\')));
        }
        let (at, escape) = (self.at(), self.text_literal()?);
        Ok(Like::new(
            &pattern,
            Some(escape.parse().map_err(|_| SyntaxError::new(at, "the escape is one character"))?),
        ))
    }

    /// A list, a subquery, or a range like `[1:5)`.
    fn membership(&mut self, subject: Node, is_negated: bool) -> Parsed<Node> {
        let at = self.at();
        let is_open = self.take_one(&[("(", true), ("[", false)]).ok_or_else(|| self.unexpected("`(`"))?;
        if self.is("select") {
            return Ok(negated(is_negated, self.quantified(subject, Quantifier::Any, Comparison::Equal)?));
        }
        let mut parts = vec![subject, self.expression()?];
        let is_range = self.take(":");
        if is_range || self.take(",") {
            parts.extend(if is_range { vec![self.expression()?] } else { self.list(",", Self::expression)? });
        }
        let is_open =
            [is_open, self.take_one(&[(")", true), ("]", false)]).ok_or_else(|| self.unexpected("`)`"))?];
        Ok(match is_range {
            true => node(at, Form::Function(Function::Between { is_negated, is_open }), parts),
            false => negated(
                is_negated,
                node(at, Form::Function(Function::Quantified(Quantifier::Any, Comparison::Equal)), parts),
            ),
        })
    }

    /// From after the opening parenthesis.
    fn quantified(&mut self, subject: Node, quantifier: Quantifier, comparison: Comparison) -> Parsed<Node> {
        if self.is("select") {
            return self.subquery(Question::Quantified(quantifier, comparison), vec![subject]);
        }
        let (at, parts) =
            (self.at(), [subject].into_iter().chain(self.list(",", Self::expression)?).collect());
        self.expect(")")
            .map(|()| node(at, Form::Function(Function::Quantified(quantifier, comparison)), parts))
    }

    fn subquery(&mut self, question: Question, parts: Vec<Node>) -> Parsed<Node> {
        let (at, select) = (self.at(), self.nested(Self::select)?);
        self.expect(")").map(|()| node(at, Form::Subquery(question, Box::new(select)), parts))
    }

    fn concatenation(&mut self) -> Parsed<Node> {
        let sum = [("+", Form::Arithmetic(Operator::Add)), ("-", Form::Arithmetic(Operator::Subtract))];
        let product = [
            ("*", Form::Arithmetic(Operator::Multiply)),
            ("/", Form::Function(Function::Divide)),
            ("%", Form::Function(Function::Remainder)),
        ];
        self.joined("||", Form::Function(Function::Concat), |parser| {
            parser.operations(&sum, |parser| parser.operations(&product, Self::signed))
        })
    }

    fn operations(
        &mut self,
        operators: &[(&str, Form)],
        mut operand: impl FnMut(&mut Self) -> Parsed<Node>,
    ) -> Parsed<Node> {
        let (mut left, depth) = (operand(self)?, self.depth);
        while let Some(form) = self.take_one(operators) {
            self.deepen()?;
            left = node(left.at, form, vec![left, operand(self)?]);
        }
        self.depth = depth;
        Ok(left)
    }

    fn signed(&mut self) -> Parsed<Node> {
        let at = self.at();
        let Some(is_negative) = self.take_one(&[("-", true), ("+", false)]) else { return self.primary() };
        let inner = self.nested(Self::signed)?;
        let constant = |constant| node(at, Form::Constant(constant), Vec::new());
        Ok(match &inner.form {
            _ if !is_negative => inner,
            Form::Constant(Constant::Int(int)) => constant(Constant::Int(-int)),
            Form::Constant(Constant::Float(float)) => constant(Constant::Float(-float)),
            Form::Constant(Constant::BigInt(digits)) if !digits.starts_with('-') => {
                constant(Constant::BigInt(format!("-{digits}")))
            }
            _ => node(at, Form::Arithmetic(Operator::Multiply), vec![constant(Constant::Int(-1)), inner]),
        })
    }

    pub(super) fn primary(&mut self) -> Parsed<Node> {
        self.refuse(&[
            ("{", "an array literal"),
            ("new {", "`new`"),
            ("?", "a substitution parameter (`?`)"),
            ("instanceof (", "`instanceof`"),
        ])?;
        if let Some(class) =
            JAVA_CLASSES.iter().find(|class| self.ahead(0).text == **class && self.is_ahead(1, "."))
        {
            return Err(unsupported(
                self.at(),
                format_args!("Java's `{class}` (as a name, it needs back quotes)"),
            ));
        }
        let (at, depth) = (self.at(), self.depth);
        let leaf = |form| node(at, form, Vec::new());
        let words = [
            ("true", Constant::Bool(true)),
            ("false", Constant::Bool(false)),
            ("null", Constant::Null),
            ("Math . PI", Constant::Float(std::f64::consts::PI)),
        ];
        let mut inner = if let Some(period) = self.period()? {
            leaf(Form::Period(period))
        } else if let Some(constant) =
            self.literal().cloned().inspect(|_| self.next += 1).or_else(|| self.take_one(&words))
        {
            leaf(Form::Constant(constant))
        } else if self.is("exists ( select") || self.is("( select") {
            let question = if self.take("exists") { Question::Exists } else { Question::Value };
            self.expect("(").and_then(|()| self.subquery(question, Vec::new()))?
        } else if self.take("(") {
            let inner = self.expression()?;
            self.expect(")").map(|()| inner)?
        } else if self.take("case") {
            self.case(at)?
        } else if self.take("Math .") {
            self.math(at)?
        } else if self.is("current_timestamp") || self.is_free_name() && self.is_ahead(1, "(") {
            self.call()?
        } else if self.is_free_name() || self.is_name(0) && self.is_ahead(1, ".") {
            leaf(Form::Path(vec![Step::Member(self.name("a name")?.text)]))
        } else {
            let error = self.unexpected("a value");
            let hint =
                if self.is_name(0) && !self.is("from") { "; as a name, it needs back quotes" } else { "" };
            return Err(SyntaxError::new(at, error.message + hint));
        };
        while self.is(".") || self.is("[") || self.is("?") {
            self.deepen()?;
            inner = self.suffix(inner)?;
        }
        self.depth = depth;
        Ok(inner)
    }

    fn case(&mut self, at: usize) -> Parsed<Node> {
        let subject = if self.is("when") { None } else { Some(self.expression()?) };
        // Each arm gets a copy of it, which must not grow by powers or count an aggregate's state twice.
        let is_heavy = |part: &Node| {
            matches!(part.form, Form::Subquery(..) | Form::Function(Function::Case)).then_some(part.at)
        };
        if let Some(at) = subject.as_ref().and_then(|subject| subject.find(&is_heavy)) {
            return Err(unsupported(at, "a subquery or another `case` as the value of a `case`"));
        }
        let mut parts = Vec::new();
        self.expect("when")?;
        while parts.is_empty() || self.take("when") {
            let when = self.expression()?;
            parts.push(subject.clone().map_or(when.clone(), |subject| {
                node(when.at, Form::Function(Function::Is), vec![subject, when])
            }));
            parts.push(self.expect("then").and_then(|()| self.expression())?);
        }
        if self.take("else") {
            parts.push(self.expression()?);
        }
        self.expect("end").map(|()| node(at, Form::Function(Function::Case), parts))
    }
}
