//! Which rule applies to an attribute.

use std::cell::Cell;
use std::cmp::Ordering;

use eventlets_expr::SyntaxError;
use eventlets_model::unit::Unit;

use crate::written::{self, at};

/// One step of the way from an event to one of its values.
#[derive(Clone)]
pub(crate) struct Link<'a> {
    /// Empty for the event itself.
    pub attribute: &'a str,
    pub lineage: Vec<&'a str>,
}

pub(crate) struct Rule<'a> {
    pub written: &'a written::Rule,
    /// 0 for a rule of the context itself, 1 for one of its parent, and so on.
    pub generation: usize,
    pub has_matched: Cell<bool>,
}

/// A rule that fits a value.
#[derive(Clone)]
pub(crate) struct Fit<'a> {
    pub rule: &'a written::Rule,
    generation: usize,
    /// For each word of the pattern: how far up the value's supertypes it is, or `None` for an attribute's name.
    distances: Vec<Option<usize>>,
}

impl written::Rule {
    /// How many things it says of a value, beside its name.
    pub fn conversions(&self) -> usize {
        let has_function = self.function.is_some() || self.inverse.is_some();
        let said = [
            self.unit.is_some(),
            has_function,
            self.metadata.is_some(),
            self.identity,
            self.local,
            self.polar.is_some(),
        ];
        said.into_iter().filter(|&is_said| is_said).count()
    }
}

impl<'a> Rule<'a> {
    /// A pattern is held against the end of the way, and starts with a type.
    fn fit(&self, way: &[Link<'_>]) -> Option<Fit<'a>> {
        let words: Vec<_> = self.written.pattern.get_ref().split('.').collect();
        let links = &way[way.len().checked_sub(words.len())?..];
        let distance = |(index, (word, link)): (usize, (&&str, &Link<'_>))| {
            let is_it =
                |name: &&str| name == word || Unit::parse(word).is_ok_and(|unit| unit.symbol == *name);
            if index > 0 && link.attribute == *word {
                Some(None)
            } else {
                link.lineage.iter().position(is_it).map(Some)
            }
        };
        let distances = words.iter().zip(links).enumerate().map(distance).collect::<Option<_>>()?;
        self.has_matched.set(true);
        Some(Fit { rule: self.written, generation: self.generation, distances })
    }
}

impl Fit<'_> {
    fn beats(&self, other: &Self) -> bool {
        let rank = |fit: &Self| {
            (std::cmp::Reverse(fit.generation), fit.distances.len(), fit.distances.last() == Some(&None))
        };
        let types = || self.distances.iter().zip(&other.distances).filter_map(|(own, other)| own.zip(*other));
        match rank(self).cmp(&rank(other)) {
            Ordering::Equal => {
                types().all(|(own, other)| own <= other) && types().any(|(own, other)| own < other)
            }
            order => order.is_gt(),
        }
    }
}

/// Of the rules that `speak`, the one that beats all others. `shield` is the `identity` of an object around the value.
pub(crate) fn choose<'a>(
    rules: &[Rule<'a>],
    way: &[Link<'_>],
    speaks: fn(&written::Rule) -> bool,
    shield: Option<&Fit<'a>>,
) -> Result<Option<Fit<'a>>, SyntaxError> {
    let mut fits: Vec<_> =
        rules.iter().filter(|rule| speaks(rule.written)).filter_map(|rule| rule.fit(way)).collect();
    fits.retain(|fit| shield.is_none_or(|shield| fit.beats(shield)));
    let mut unbeaten = fits.iter().filter(|fit| !fits.iter().any(|other| other.beats(fit)));
    let winner = unbeaten.next().or(fits.first());
    match winner.zip(unbeaten.next()) {
        Some((first, second)) => Err(at(
            &second.rule.pattern,
            format!(
                "the rules `{}` and `{}` tie for {}; remove one, or make one more specific",
                first.rule.pattern,
                second.rule.pattern,
                describe(way)
            ),
        )),
        None => Ok(winner.or(shield).cloned()),
    }
}

/// As in `Reading.position.x`.
pub(crate) fn describe(way: &[Link<'_>]) -> String {
    let names =
        way.iter().map(|link| if link.attribute.is_empty() { link.lineage[0] } else { link.attribute });
    names.collect::<Vec<_>>().join(".")
}
