//! The patterns of `LIKE`.

#[derive(Clone, Copy, Debug, PartialEq)]
enum Piece {
    Literal(char),
    AnyOne,
    AnyRun,
}

#[derive(Clone, Debug)]
pub struct Like(Vec<Piece>);

impl Like {
    /// The escape character makes the next one literal; at the very end it stands for itself.
    pub fn new(pattern: &str, escape: Option<char>) -> Self {
        let mut pieces = Vec::new();
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            pieces.push(match character {
                _ if Some(character) == escape => Piece::Literal(characters.next().unwrap_or(character)),
                '%' => Piece::AnyRun,
                '_' => Piece::AnyOne,
                _ => Piece::Literal(character),
            });
        }
        Self(pieces)
    }

    /// A regular expression for the same texts, if `.` also matches a line break.
    pub fn to_regex(&self) -> String {
        let part = |piece: &Piece| match piece {
            Piece::Literal(character) => regex_lite::escape(&character.to_string()),
            Piece::AnyOne => ".".to_owned(),
            Piece::AnyRun => ".*".to_owned(),
        };
        format!("^{}$", String::from_iter(self.0.iter().map(part)))
    }

    /// Backtracks only to the last `%`, so no pattern takes more than length × length steps.
    pub fn matches(&self, text: &str) -> bool {
        let (mut pieces, mut rest) = (&self.0[..], text.chars());
        let mut retry = None;
        loop {
            if let [Piece::AnyRun, after @ ..] = pieces {
                pieces = after;
                retry = Some((after, rest.clone()));
                continue;
            }
            match (pieces, rest.next()) {
                ([], None) => return true,
                ([Piece::AnyOne, after @ ..], Some(_)) => pieces = after,
                ([Piece::Literal(wanted), after @ ..], Some(found)) if *wanted == found => pieces = after,
                _ => {
                    let Some((after, from)) = &mut retry else { return false };
                    if from.next().is_none() {
                        return false;
                    }
                    (pieces, rest) = (after, from.clone());
                }
            }
        }
    }
}
