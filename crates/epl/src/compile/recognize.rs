//! Compiles `match_recognize` to an automaton, by Glushkov's construction.

use eventlets_expr::SyntaxError;

use super::Binder;
use super::names::{Kind, Names, Role, Sight};
use crate::Parsed;
use crate::plan::{self, Feed, Place, Slot};
use crate::syntax::tree::{Recognize, Rows};
use crate::syntax::unsupported;

const MAX_PLACES: usize = 1000;

/// The places where a piece of the pattern can start and end.
#[derive(Default)]
struct Piece {
    first: Vec<usize>,
    last: Vec<usize>,
    needs_a_row: bool,
}

struct Automaton {
    at: usize,
    of: usize,
    holder: usize,
    places: Vec<Place>,
    greedy: std::collections::BTreeSet<usize>,
    is_unbounded: bool,
}

impl Automaton {
    fn connect(&mut self, from: &[usize], to: &[usize]) {
        for &place in from {
            let next = &mut self.places[place].next;
            next.extend(to);
            next.sort_unstable();
            next.dedup();
        }
    }

    fn chain(&mut self, mut before: Piece, mut after: Piece) -> Piece {
        self.connect(&before.last, &after.first);
        before.first.extend(after.first.iter().filter(|_| !before.needs_a_row));
        after.last.extend(before.last.iter().filter(|_| !after.needs_a_row));
        Piece { first: before.first, last: after.last, needs_a_row: before.needs_a_row || after.needs_a_row }
    }
}

impl Binder<'_> {
    pub fn recognize(&mut self, of: usize, clause: &Recognize) -> Parsed<usize> {
        let window = self.plan.sources[of].window.as_ref();
        if window
            .is_some_and(|window| window.unique.is_some() || !window.groups.is_empty() || window.is_batch)
        {
            return Err(unsupported(clause.at, "match_recognize on a unique, grouped or batch window"));
        }
        let is_bounded = window.is_some_and(|window| window.time.is_some() || window.length.is_some());
        let holder =
            self.add_source(clause.at, Names { kind: Kind::Tags(Vec::new()), ..Names::default() })?;
        let mut automaton = Automaton {
            at: clause.at,
            of,
            holder,
            places: Vec::new(),
            greedy: Default::default(),
            is_unbounded: false,
        };
        let whole = self.piece(&clause.pattern, false, &mut automaton)?;
        whole.last.iter().for_each(|&place| automaton.places[place].is_last = true);
        if !is_bounded && (automaton.is_unbounded || !clause.partition.is_empty()) {
            self.grows(
                clause.at,
                "match_recognize keeps its partial matches with no limit in time; give the stream a window",
            );
        }

        let (mut definitions, first_slot) =
            (self.names[holder].labels.iter().map(|_| None).collect::<Vec<_>>(), self.plan.slots.len());
        for (name, condition) in &clause.definitions {
            let variable =
                self.tag_position(holder, &name.text).filter(|&variable| definitions[variable].is_none());
            let variable = variable.ok_or_else(|| {
                SyntaxError::new(name.at, format!("{} is not in the pattern, or is defined twice", name.text))
            })?;
            definitions[variable] = Some(self.expr(
                condition,
                &Sight {
                    outer: vec![holder],
                    row_name: Some(&name.text),
                    ..Sight::of(vec![of], Role::Define(of))
                },
            )?);
        }
        let distances = self.plan.slots[first_slot..]
            .iter()
            .map(|slot| if let Slot::Earlier { back, .. } = slot { *back } else { 0 });
        let history = distances.max().unwrap_or(0);
        if is_bounded && history > 0 && !clause.partition.is_empty() {
            self.grows(
                clause.at,
                "`prev` keeps rows of every partition, also after they have left the window",
            );
        }
        let partition =
            self.exprs(clause.partition.iter().map(|term| &term.node), &Sight::of(vec![of], Role::Plain))?;
        let measures = self.exprs(
            clause.measures.iter().map(|(node, _)| node),
            &Sight { outer: vec![holder], ..Sight::of(Vec::new(), Role::Measure(of)) },
        )?;

        let source =
            self.derived(clause.at, of, clause.measures.iter().map(|(_, name)| name.text.clone()).collect())?;
        let (Automaton { places, greedy, .. }, &Recognize { gives_all, skip, .. }) = (automaton, clause);
        self.plan.sources[source].feed = Feed::Recognize(plan::Recognize {
            of,
            holder,
            partition,
            definitions,
            places,
            first: whole.first,
            greedy: greedy.into_iter().collect(),
            measures,
            gives_all,
            skip,
            history,
        });
        Ok(source)
    }

    fn piece(&mut self, rows: &Rows, is_array: bool, automaton: &mut Automaton) -> Parsed<Piece> {
        let mut whole = Piece::default();
        match rows {
            Rows::Variable(_) if automaton.places.len() == MAX_PLACES => {
                return Err(SyntaxError::new(
                    automaton.at,
                    format!("with its repeats written out, the pattern has more than {MAX_PLACES} variables"),
                ));
            }
            Rows::Variable(name) => {
                let (variable, _) = self.tag(automaton.holder, name, Some(automaton.of), is_array)?;
                whole = Piece {
                    first: vec![automaton.places.len()],
                    last: vec![automaton.places.len()],
                    needs_a_row: true,
                };
                automaton.places.push(Place { variable, next: Vec::new(), is_last: false });
            }
            Rows::Sequence(parts) => {
                for part in parts {
                    let piece = self.piece(part, is_array, automaton)?;
                    whole = automaton.chain(whole, piece);
                }
            }
            Rows::Choice(parts) => {
                whole.needs_a_row = true;
                for part in parts {
                    let piece = self.piece(part, is_array, automaton)?;
                    whole.first.extend(piece.first);
                    whole.last.extend(piece.last);
                    whole.needs_a_row &= piece.needs_a_row;
                }
            }
            Rows::Repeat { rows, min, max, is_greedy } => {
                let first_place = automaton.places.len();
                let pieces = (0..max.unwrap_or(*min).max(1))
                    .map(|_| self.piece(rows, is_array || *max != Some(1), automaton))
                    .collect::<Parsed<Vec<_>>>()?;
                // From the end, each optional one within the one before, so that rows fit in just one way.
                for (index, piece) in pieces.into_iter().enumerate().rev() {
                    if max.is_none() && whole.first.is_empty() {
                        automaton.connect(&piece.last, &piece.first);
                    }
                    whole = automaton.chain(piece, whole);
                    whole.needs_a_row &= index < *min;
                }
                automaton.is_unbounded |= max.is_none();
                let repeated = automaton.places[first_place..].iter().map(|place| place.variable);
                automaton.greedy.extend(repeated.filter(|_| *is_greedy));
            }
        }
        Ok(whole)
    }
}
