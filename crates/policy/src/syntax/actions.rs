//! What follows THEN: actions in free words, one a line or split by commas, semicolons or AND.

use eventlets_expr::SyntaxError;

use super::lexer::{self, Token};
use super::{Result, suggest};
use crate::model::folded;
use crate::{DELETE, Model};

const MAX_ACTIONS: usize = 64;
const MAX_ACTION_BYTES: usize = 256;

fn split(line: &str, model: &Model) -> Vec<String> {
    let words: Vec<_> = line.trim_end_matches(['.', ' ']).split_whitespace().collect();
    let whole = words.join(" ");
    if let Some(quoted) = ['\'', '"']
        .into_iter()
        .find_map(|quote| whole.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote)))
    {
        return vec![quoted.to_owned()];
    }
    if model.action(&whole).is_some() {
        return vec![whole];
    }
    let joined = words
        .iter()
        .map(|word| if word.eq_ignore_ascii_case("and") { "," } else { word })
        .collect::<Vec<_>>()
        .join(" ");
    joined
        .split([',', ';'])
        .map(str::trim)
        .filter(|action| !action.is_empty())
        .flat_map(|action| declared_run(action, model))
        .collect()
}

/// Actions that the model declares can follow each other with nothing between.
fn declared_run(text: &str, model: &Model) -> Vec<String> {
    let (words, mut found, mut start) =
        (text.split(' ').take(MAX_ACTION_BYTES).collect::<Vec<_>>(), Vec::new(), 0);
    while start < words.len() {
        let Some(end) =
            (start + 1..=words.len()).rfind(|&end| model.action(&words[start..end].join(" ")).is_some())
        else {
            return vec![text.to_owned()];
        };
        found.push(words[start..end].join(" "));
        start = end;
    }
    found
}

/// `call #5` has none.
fn comment_in(line: &str) -> Option<usize> {
    let starts_one = |at: &usize| {
        let rest = &line[at + 1..];
        let after = rest.strip_prefix('#').or(rest.strip_prefix("--"));
        rest.starts_with("//") || after.is_some_and(|after| !after.starts_with(|c: char| c.is_ascii_digit()))
    };
    line.match_indices([' ', '\t']).map(|(at, _)| at).find(starts_one)
}

/// Free words would swallow what was meant as a further condition.
fn refuse_keywords(line: &str, offset: usize, model: &Model) -> Result<()> {
    if line.starts_with(['\'', '"']) || model.action(line).is_some() {
        return Ok(());
    }
    let word =
        |keywords: &[&str]| line.split_whitespace().find(|word| keywords.contains(&folded(word).as_str()));
    let (word, advice) = match (word(&["else", "otherwise"]), word(&["if", "unless"])) {
        (Some(word), _) => (word, "write a second policy for the other case"),
        (_, Some(word)) => {
            (word, "conditions go before THEN, and a further policy starts on a line of its own")
        }
        _ => return Ok(()),
    };
    let at = offset + (word.as_ptr() as usize - line.as_ptr() as usize);
    Err(SyntaxError::new(
        at,
        format!(
            "an action cannot have '{word}': {advice}. If the word is part of the action, put that in quotes"
        ),
    ))
}

/// Also returns where the next policy starts.
pub(super) fn read(
    text: &str,
    then: &Token<'_>,
    model: &Model,
    doubts: &mut Vec<SyntaxError>,
) -> Result<(Vec<String>, usize)> {
    let (mut actions, mut end) = (Vec::new(), then.end());
    loop {
        let offset = lexer::skip_blank(text, end);
        let line = text[offset..].lines().next().unwrap_or_default();
        let first = folded(line.split(|c| !lexer::is_in_word(c)).next().unwrap_or_default());
        if line.is_empty() || ["if", "policy"].contains(&first.as_str()) {
            break;
        }
        let comment = comment_in(line);
        if line.len() > MAX_ACTIONS * MAX_ACTION_BYTES {
            return Err(SyntaxError::new(offset, "this line is too long"));
        }
        refuse_keywords(&line[..comment.unwrap_or(line.len())], offset, model)?;
        for action in split(&line[..comment.unwrap_or(line.len())], model) {
            if action.is_empty() || action.len() > MAX_ACTION_BYTES || actions.len() >= MAX_ACTIONS {
                return Err(SyntaxError::new(
                    offset,
                    format!(
                        "a policy has at most {MAX_ACTIONS} actions, each of 1 to {MAX_ACTION_BYTES} bytes"
                    ),
                ));
            }
            let is_deletion = ["delete this policy", "delete the policy", "delete itself"]
                .contains(&folded(&action).as_str());
            let declared = if is_deletion { Some(DELETE) } else { model.action(&action) };
            if declared.is_none() && model.lists_actions {
                let hint = suggest(&action, model.actions.iter().map(|(name, _)| name.as_str()));
                doubts.push(SyntaxError::new(
                    offset,
                    format!("the model has no action '{action}', so it is only published{hint}"),
                ));
            }
            actions.push(declared.map_or(action, str::to_owned));
        }
        end = offset + line.len();
    }
    match actions.is_empty() {
        true => Err(then.error("after THEN, say what is to happen, such as: sound alarm")),
        false => Ok((actions, end)),
    }
}
