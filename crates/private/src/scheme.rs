//! The two ways to route without reading. Each marks an event's value, and writes a selector over such marks.

use eventlets_blinding::{Blinder, Thresholder, VALUE_BITS};
use eventlets_model::Value;

use crate::channel::Route;
use crate::cover::{Values, typed};
use crate::grant::{Epoch, Routing};
use crate::secret::{Hasher, Token, text_of};
use crate::{Result, Role};

pub(crate) trait Scheme: Send + Sync {
    /// One for each of the route's [`fields`].
    fn mark(&self, route: usize, value: Value<'_>, marks: &mut Vec<String>);

    /// Conditions, of which one holds for the marks of exactly these values.
    fn select(&self, route: usize, values: &Values) -> Vec<String>;
}

pub(crate) fn all_fields(epoch: &Epoch) -> Vec<String> {
    epoch
        .routes
        .iter()
        .enumerate()
        .flat_map(|(index, route)| fields(index, route, epoch.is_blinded))
        .collect()
}

/// What the marks of a route are called in an event, which tells the broker nothing of the attribute.
fn fields(index: usize, route: &Route, is_blinded: bool) -> Vec<String> {
    match route.range.filter(|_| !is_blinded) {
        Some(range) => (0..range.bits()).map(|dropped| format!("r{index}_{dropped}")).collect(),
        None => vec![format!("r{index}")],
    }
}

pub(crate) fn one_of(field: &str, texts: &[String]) -> String {
    format!("{field} IN ('{}')", texts.join("', '"))
}

pub(crate) struct Tokens {
    hasher: Hasher,
    epoch: [u8; 8],
    routes: Vec<Route>,
}

impl Tokens {
    /// An instance has no routing key.
    pub fn of(epoch: &Epoch) -> Option<Self> {
        let Routing::Keyed { key, .. } = &epoch.routing else { return None };
        Some(Self { hasher: key.hasher(), epoch: epoch.number.to_be_bytes(), routes: epoch.routes.clone() })
    }

    fn token(&self, route: usize, value: &[u8]) -> Token {
        self.hasher.token(&[&self.epoch, self.routes[route].attribute.as_bytes(), value])
    }

    pub fn equality(&self, route: usize, typed: &str) -> String {
        text_of(&self.token(route, typed.as_bytes()))
    }

    fn prefix(&self, route: usize, code: u64, dropped: u32) -> String {
        text_of(
            &self.token(route, &(u128::from(dropped) << 64 | u128::from(code >> dropped)).to_be_bytes()[7..]),
        )
    }

    /// By a key's canonical text.
    pub fn instance_tag(&self, key: Option<&str>) -> Token {
        self.hasher.token(&[
            &self.epoch,
            b"instance",
            &[u8::from(key.is_some())],
            key.unwrap_or_default().as_bytes(),
        ])
    }
}

/// The fewest aligned blocks that make up an interval, each as its first code and the bits that vary in it.
pub(crate) fn dyadic([mut first, last]: [u64; 2], bits: u32) -> impl Iterator<Item = (u64, u32)> {
    std::iter::from_fn(move || {
        let dropped =
            first.trailing_zeros().min((last + 1).checked_sub(first)?.checked_ilog2()?).min(bits - 1);
        first += 1 << dropped;
        Some((first - (1 << dropped), dropped))
    })
}

impl Scheme for Tokens {
    fn mark(&self, route: usize, value: Value<'_>, marks: &mut Vec<String>) {
        match self.routes[route].range {
            Some(range) => marks
                .extend((0..range.bits()).map(|dropped| self.prefix(route, range.code_of(value), dropped))),
            None => marks.push(self.equality(route, &typed(value))),
        }
    }

    fn select(&self, route: usize, values: &Values) -> Vec<String> {
        let fields = fields(route, &self.routes[route], false);
        let mut tokens = vec![Vec::new(); fields.len()];
        match values {
            Values::OneOf(all) => tokens[0].extend(all.iter().map(|value| self.equality(route, value))),
            Values::Within(all) => {
                let blocks = all.iter().flat_map(|&interval| dyadic(interval, fields.len() as u32));
                blocks.for_each(|(code, dropped)| {
                    tokens[dropped as usize].push(self.prefix(route, code, dropped))
                });
            }
        }
        // In the order of their values, they would give that away.
        tokens.iter_mut().for_each(|tokens| tokens.sort());
        fields
            .iter()
            .zip(tokens)
            .filter(|(_, tokens)| !tokens.is_empty())
            .map(|(field, tokens)| one_of(field, &tokens))
            .collect()
    }
}

/// It compares numbers, so a value that is routed by equality is its token's first bits.
struct Blinding {
    tokens: Tokens,
    blinders: Vec<Blinder>,
    thresholders: Vec<Thresholder>,
}

impl Blinding {
    fn number(&self, route: usize, typed: &str) -> u128 {
        u128::from_be_bytes(self.tokens.token(route, typed.as_bytes())) >> (129 - VALUE_BITS)
    }
}

impl Scheme for Blinding {
    fn mark(&self, route: usize, value: Value<'_>, marks: &mut Vec<String>) {
        let number = self.tokens.routes[route]
            .range
            .map_or_else(|| self.number(route, &typed(value)), |it| it.code_of(value).into());
        marks.extend(self.blinders.get(route).map(|blinder| blinder.blind(number)));
    }

    fn select(&self, route: usize, values: &Values) -> Vec<String> {
        let mut thresholds: Vec<u128> = match values {
            Values::OneOf(all) => {
                all.iter().map(|value| self.number(route, value)).flat_map(|it| [it, it + 1]).collect()
            }
            Values::Within(all) => {
                all.iter().flat_map(|[first, last]| [*first, last + 1]).map(u128::from).collect()
            }
        };
        thresholds.sort_unstable();
        let own = self.thresholders.get(route).filter(|_| !thresholds.is_empty());
        Vec::from_iter(own.map(|thresholder| format!("r{route} AMONG '{}'", thresholder.among(&thresholds))))
    }
}

/// `None` for an instance.
pub(crate) fn of(epoch: &Epoch, role: Role) -> Result<Option<Box<dyn Scheme>>> {
    let Some(tokens) = Tokens::of(epoch) else { return Ok(None) };
    let Routing::Keyed { shares: Some(shares), .. } = &epoch.routing else {
        return Ok(Some(Box::new(tokens)));
    };
    let own = |wanted| shares.iter().filter(move |_| role == wanted);
    let blinders = own(Role::Publisher).map(|share| Blinder::new(share)).collect::<Option<_>>();
    let thresholders = own(Role::Subscriber).map(|share| Thresholder::new(share)).collect::<Option<_>>();
    let (blinders, thresholders) =
        blinders.zip(thresholders).ok_or("the grant's Paillier parameters cannot be used")?;
    Ok(Some(Box::new(Blinding { tokens, blinders, thresholders })))
}
