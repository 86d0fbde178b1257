//! Goes through the values of one type of event, and makes a step of each rule that applies.

use eventlets_expr::SyntaxError;
use eventlets_model::unit::{DEGREE, Scale, Unit};
use eventlets_model::{Functions, Path};

use crate::Dialect;
use crate::rules::{Fit, Link, Rule, choose, describe};
use crate::step::{Frame, Step, Work};
use crate::types::{Shape, Types};
use crate::written::{self, Text, at};

const MAX_NESTING: usize = 16;
const MAX_VALUES: usize = 2000;

type Result<T> = std::result::Result<T, SyntaxError>;

/// It has no names yet.
pub(crate) fn dialect<'a>(
    root: &'a Text,
    types: &'a Types<'a>,
    rules: &'a [Rule<'a>],
    functions: Functions<'_>,
) -> Result<Dialect> {
    let (way, places, visited, dialect) = Default::default();
    let mut walk = Walk { types, rules, functions, root, way, places, visited, dialect };
    walk.visit("", root.get_ref(), &Places::default(), None).map(|()| walk.dialect)
}

pub(crate) fn unit(name: &Text) -> Result<Unit> {
    Unit::parse(name.get_ref()).map_err(|cause| at(name, cause))
}

pub(crate) fn call(name: Option<&Text>, functions: Functions<'_>) -> Result<Work> {
    name.map_or(Ok(Work::Missing), |name| {
        functions(name.get_ref()).map(Work::Call).map_err(|cause| at(name, cause))
    })
}

/// Where a value is, in the context's events and in the root's.
#[derive(Clone, Default)]
struct Places {
    own: Vec<String>,
    root: Vec<String>,
}

fn below(path: &[String], name: &Text) -> Result<Vec<String>> {
    let steps = name.get_ref().split('.').map(str::to_owned);
    if steps.clone().any(|step| step.is_empty() || step.starts_with('$'))
        || steps.clone().count() > MAX_NESTING
    {
        return Err(at(
            name,
            format!("`{name}` cannot name an attribute; write one like `temp` or `data.temp`"),
        ));
    }
    Ok(path.iter().cloned().chain(steps).collect())
}

struct Walk<'a, 'f> {
    types: &'a Types<'a>,
    rules: &'a [Rule<'a>],
    functions: Functions<'f>,
    root: &'a Text,
    way: Vec<Link<'a>>,
    /// The value that has taken each place in the context's events.
    places: Vec<(Vec<String>, String)>,
    visited: usize,
    dialect: Dialect,
}

impl<'a> Walk<'a, '_> {
    /// Goes one link further.
    fn enter(
        &mut self,
        attribute: &'a str,
        its_type: &'a str,
        outer: &Places,
    ) -> Result<(Shape<'a>, Places)> {
        let shape = self.types.shape(its_type).map_err(|cause| at(self.root, cause))?;
        self.way.push(Link { attribute, lineage: shape.lineage.clone() });
        self.visited += 1;
        if self.way.len() > MAX_NESTING || self.visited > MAX_VALUES {
            let limits = format!("nests over {MAX_NESTING} deep, or has over {MAX_VALUES} values");
            return Err(at(self.root, format!("the type {} contains itself, {limits}", self.root)));
        }
        let mut places = outer.clone();
        if !attribute.is_empty() {
            places.root.push(attribute.to_owned());
            match choose(self.rules, &self.way, |rule| rule.name.is_some(), None)?
                .and_then(|fit| fit.rule.name.as_ref())
            {
                None => places.own.push(attribute.to_owned()),
                Some(name) if name.get_ref() == "." && shape.is_object => {}
                Some(name) => places.own = below(&places.own, name)?,
            }
        }
        Ok((shape, places))
    }

    fn visit(
        &mut self,
        attribute: &'a str,
        its_type: &'a str,
        outer: &Places,
        shield: Option<&Fit<'a>>,
    ) -> Result<()> {
        let (shape, places) = self.enter(attribute, its_type, outer)?;
        let fit = choose(self.rules, &self.way, |rule| rule.conversions() > 0, shield)?;
        let rule = fit.as_ref().map(|fit| fit.rule).filter(|rule| !rule.identity);
        let shield = fit.as_ref().filter(|fit| fit.rule.identity);
        let mut members = shape.attributes.clone();
        match rule {
            Some(rule) if rule.local || rule.polar.is_some() => {
                self.coordinates(rule, &shape, &places)?;
                members.retain(|name, _| !["x", "y"].contains(name));
            }
            Some(rule) => {
                self.convert(rule, &shape, &places)?;
                // A function of the whole event adds to what the other rules do.
                members.retain(|_, _| attribute.is_empty());
            }
            None if members.is_empty() && !attribute.is_empty() => self.add(
                vec![places.own.clone()],
                vec![places.root.clone()],
                [Work::Move, Work::Move],
                String::new(),
            )?,
            None => {}
        }
        members.into_iter().try_for_each(|(name, its_type)| self.visit(name, its_type, &places, shield))?;
        self.way.pop();
        Ok(())
    }

    /// From the unit that a rule names to the value's own.
    fn scale(&self, name: &Text, root: Option<Unit>) -> Result<Scale> {
        let mismatch =
            |cause: String| at(name, format!("the units of {} do not match: {cause}", describe(&self.way)));
        unit(name)?
            .to(root.ok_or_else(|| mismatch(format!("it is in {name} here, but has no unit in its root")))?)
            .map_err(mismatch)
    }

    fn convert(
        &mut self,
        rule: &written::Rule,
        shape: &Shape<'_>,
        Places { own, root }: &Places,
    ) -> Result<()> {
        let [own, root] = [own, root].map(|path| Vec::from_iter((!path.is_empty()).then(|| path.clone())));
        if let Some(name) = &rule.unit {
            let (scale, about) = (
                self.scale(name, shape.unit)?,
                format!("{name} ↔ {}", shape.unit.map_or("", |unit| unit.symbol)),
            );
            let works = [scale, scale.reversed()]
                .map(|it| if it.changes_nothing() { Work::Move } else { Work::Scale(it) });
            return self.add(own, root, works, about);
        }
        match &rule.metadata {
            Some(name) if !root.is_empty() => {
                let (to, work) = (vec![Path::new(&root[0])], Work::Metadata(Path::dotted(name.get_ref())));
                self.dialect.to_root.push(Step { from: Vec::new(), to, work, about: String::new() });
                Ok(())
            }
            Some(name) => Err(at(
                name,
                format!("`metadata` gives one attribute, but {} is a type of event", describe(&self.way)),
            )),
            None if own.len() != root.len() => {
                Err(at(&rule.pattern, "a function takes one value, so that cannot have the name `.`"))
            }
            None => {
                let works = [
                    call(rule.function.as_ref(), self.functions)?,
                    call(rule.inverse.as_ref(), self.functions)?,
                ];
                self.add(own, root, works, format!("the rule `{}`", rule.pattern))
            }
        }
    }

    fn coordinates(&mut self, rule: &written::Rule, shape: &Shape<'a>, outer: &Places) -> Result<()> {
        let (mut own, mut root, mut units, mut scales) =
            (Vec::new(), Vec::new(), Vec::new(), [Scale::NONE; 2]);
        for (axis, name) in ["x", "y"].into_iter().enumerate() {
            let lack = || {
                at(
                    &rule.pattern,
                    format!("{} has no `{name}`, so it cannot take coordinates", describe(&self.way)),
                )
            };
            let its_type = *shape.attributes.get(name).ok_or_else(lack)?;
            let (shape, places) = self.enter(name, its_type, outer)?;
            let fit = choose(self.rules, &self.way, |rule| rule.conversions() > 0, None)?;
            let own_unit = rule
                .polar
                .as_ref()
                .and_then(|polar| polar.unit.as_ref())
                .or(fit.and_then(|fit| fit.rule.unit.as_ref()));
            scales[axis] = own_unit.map_or(Ok(Scale::NONE), |name| self.scale(name, shape.unit))?;
            own.push(places.own);
            root.push(places.root);
            units.push(shape.unit);
            self.way.pop();
        }
        if units[0] != units[1] {
            return Err(at(
                &rule.pattern,
                format!("the `x` and `y` of {} must have the same unit", describe(&self.way)),
            ));
        }
        if let Some(polar) = &rule.polar {
            own = vec![below(&outer.own, &polar.distance)?, below(&outer.own, &polar.angle)?];
            scales[1] =
                polar.angle_unit.as_ref().map_or(Ok(Scale::NONE), |name| self.scale(name, Some(DEGREE)))?;
        }
        let turn = rule.polar.as_ref().map(|polar| if polar.clockwise { -1.0 } else { 1.0 });
        let works = [true, false]
            .map(|is_to_global| Work::Coordinates(Frame { scales, turn, origin: rule.origin, is_to_global }));
        self.add(own, root, works, format!("{} ↔ global", if rule.local { "local" } else { "polar" }))
    }

    fn add(
        &mut self,
        own: Vec<Vec<String>>,
        root: Vec<Vec<String>>,
        [to_root, from_root]: [Work; 2],
        about: String,
    ) -> Result<()> {
        for place in &own {
            if let Some((_, other)) =
                self.places.iter().find(|(taken, _)| taken.starts_with(place) || place.starts_with(taken))
            {
                return Err(at(
                    self.root,
                    format!("{other} and {} would both be at `{}`", describe(&self.way), place.join(".")),
                ));
            }
            self.places.push((place.clone(), describe(&self.way)));
        }
        if own != root || !matches!(to_root, Work::Move) {
            let [from, to] = [own, root].map(|paths| paths.iter().map(|path| Path::new(path)).collect());
            let step = Step { from, to, work: to_root, about };
            self.dialect.from_root.push(step.reversed(from_root));
            self.dialect.to_root.push(step);
        }
        Ok(())
    }
}
