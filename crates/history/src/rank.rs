//! Keeps the most important of the events that a search finds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use eventlets_model::{Event, Value, family};
use eventlets_node::{Entry, Id};

use crate::Words;
use crate::words::for_each_word_of;

const MAX_BYTES: usize = 64 << 20;
/// Scores are kept in thousandths, so that they can be ordered.
const SCALE: f64 = 1000.0;
const USUAL_PRIORITY: f64 = 5.0;

/// From 1 to 10. Each holds for the descendants that are not named too.
const PRIORITIES: [(&str, f64); 9] = [
    ("RevisionGetsUnavailableEvent", 10.0),
    ("ServiceInvocationFailedEvent", 9.0),
    ("ServiceDeletedEvent", 8.0),
    ("ServiceDeactivatedEvent", 8.0),
    ("RevisionDeactivatedEvent", 8.0),
    ("RevisionGetsAvailableEvent", 6.0),
    ("QoSEvent", 3.0),
    ("ServiceInvokedEvent", 2.0),
    ("QueryingEvent", 1.0),
];
const LEVELS: [(&str, f64); 5] =
    [("critical", 10.0), ("high", 8.0), ("medium", 5.0), ("normal", 5.0), ("low", 2.0)];
const KEYWORDS: [(&str, f64); 7] = [
    ("fatal", 4.0),
    ("exception", 3.0),
    ("error", 3.0),
    ("failed", 3.0),
    ("failure", 3.0),
    ("warning", 2.0),
    ("info", 1.0),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rank {
    Priority,
    Hierarchy,
    Type,
    Content,
    Rarity,
}

type Best = BinaryHeap<Reverse<(i64, Id, Vec<u8>)>>;

pub struct Ranking {
    rank: Rank,
    weights: HashMap<String, f64>,
    limit: usize,
    /// For rarity, by type and with its count. Otherwise there is just one.
    best: BTreeMap<String, (u64, Best)>,
    bytes: usize,
}

impl Ranking {
    /// `weights` reads `name:number,...`, of types or of words. The words that were searched for count too.
    pub fn new(rank: Rank, weights: Option<&str>, words: &Words, limit: usize) -> Result<Self, String> {
        let read = |pair: &str| {
            let (name, weight) = pair.rsplit_once(':')?;
            let name =
                if rank == Rank::Content { name.trim().to_lowercase() } else { name.trim().to_owned() };
            Some((name, weight.trim().parse().ok().filter(|weight: &f64| weight.abs() <= 1e6)?))
        };
        let own =
            |all: &[(&str, f64)]| all.iter().map(|(name, weight)| ((*name).to_owned(), *weight)).collect();
        let mut weights: HashMap<_, _> = match (rank, weights) {
            (Rank::Type | Rank::Content, Some(text)) => {
                text.split(',').map(read).collect::<Option<_>>().ok_or("write them like error:3,warning:2")?
            }
            (_, Some(_)) => return Err("only the ranks `type` and `content` have them".to_owned()),
            (Rank::Content, None) => own(&KEYWORDS),
            (_, None) => own(&PRIORITIES),
        };
        words
            .0
            .iter()
            .filter(|_| rank == Rank::Content)
            .for_each(|word| _ = weights.entry(word.clone()).or_insert(1.0));
        Ok(Self { rank, weights, limit, best: BTreeMap::new(), bytes: 0 })
    }

    fn score(&self, event: Event<'_>) -> f64 {
        let ancestors = || family::with_ancestors(event.type_name().unwrap_or_default());
        let of_type = || ancestors().find_map(|name| self.weights.get(name).copied());
        match self.rank {
            Rank::Priority => {
                let own = match event.get("priority").or_else(|| event.get("Priority")) {
                    Some(Value::Text(text)) => LEVELS
                        .iter()
                        .find(|(name, _)| name.eq_ignore_ascii_case(text))
                        .map(|(_, level)| *level),
                    other => other.and_then(Value::as_number).map(|number| number.to_f64()),
                };
                own.or_else(of_type).unwrap_or(USUAL_PRIORITY)
            }
            Rank::Hierarchy => 1.0 / ancestors().count() as f64,
            Rank::Type => of_type().unwrap_or(0.0),
            Rank::Content => {
                let mut sum = 0.0;
                for_each_word_of(event, &mut |word| sum += self.weights.get(word).unwrap_or(&0.0));
                sum
            }
            Rank::Rarity => 0.0,
        }
    }

    /// `false` if it has no room.
    pub fn add(&mut self, entry: &Entry<'_>, describe: impl Fn(&Entry<'_>) -> Vec<u8>) -> bool {
        let (score, group) = (
            (self.score(entry.event) * SCALE).round() as i64,
            entry.event.type_name().filter(|_| self.rank == Rank::Rarity),
        );
        let (count, best) = self.best.entry(group.unwrap_or_default().to_owned()).or_default();
        *count += 1;
        if best.len() < self.limit || best.peek().is_some_and(|Reverse((least, ..))| score >= *least) {
            let json = describe(entry);
            self.bytes += json.len() + 128;
            best.push(Reverse((score, entry.id, json)));
        }
        if best.len() > self.limit {
            self.bytes -= best.pop().map_or(0, |Reverse((.., json))| json.len() + 128);
        }
        self.bytes <= MAX_BYTES
    }

    /// Each with its score, the highest first, and of equals the newest. Rarity is in bits: 3 for one event in 8.
    pub fn finish(self) -> Vec<(f64, Vec<u8>)> {
        let (total, mut all) = (self.best.values().map(|(count, _)| count).sum::<u64>(), Vec::new());
        for (count, best) in self.best.into_values() {
            let rarity = ((total as f64 / count as f64).log2() * SCALE).round() as i64;
            all.extend(
                best.into_iter().map(|Reverse((score, id, json))| (score.saturating_add(rarity), id, json)),
            );
        }
        all.sort_unstable_by_key(|(score, id, _)| Reverse((*score, *id)));
        all.into_iter().take(self.limit).map(|(score, _, json)| (score as f64 / SCALE, json)).collect()
    }
}
