//! The places that a model has and that its policies know, for a map.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_model::time::format_instant;
use eventlets_model::{KeyBuf, Millis, json};

use crate::correlation::Stored;
use crate::datum::Datum;
use crate::geometry::Space;
use crate::{Model, Plan};

struct Mark {
    key: KeyBuf,
    datum: Datum,
    seen: Option<Millis>,
}

pub struct Atlas<'a> {
    model: &'a Model,
    /// By concept and attribute, and then by key.
    layers: BTreeMap<(usize, usize), BTreeMap<String, Mark>>,
    /// By concept and key, the policies whose situation it is in.
    involved: BTreeMap<(usize, String), BTreeSet<String>>,
}

impl<'a> Atlas<'a> {
    pub fn of(model: &'a Model) -> Self {
        let mut layers = BTreeMap::new();
        for (index, concept) in model.concepts.iter().enumerate() {
            for (number, attribute) in
                concept.attributes.iter().enumerate().filter(|(_, it)| it.form.kind().space().is_some())
            {
                let mark = |(key, datum): (&KeyBuf, &Option<Datum>)| {
                    Some((key.text.to_string(), Mark { key: key.clone(), datum: datum.clone()?, seen: None }))
                };
                layers.insert(
                    (index, number),
                    concept.keys.iter().zip(attribute.rows()).filter_map(mark).collect(),
                );
            }
        }
        Self { model, layers, involved: BTreeMap::new() }
    }

    /// Adds what a policy's correlation component has stored.
    pub fn add(&mut self, plan: &Plan, state: &[u8]) {
        let Some(Stored { held, columns, .. }) = Stored::read(state) else { return };
        for (alias, key) in held.into_iter().flatten() {
            let parties = plan.tree.parties.iter().filter(|party| party.alias.as_ref() == Some(&alias));
            parties.for_each(|party| {
                _ = self
                    .involved
                    .entry((party.concept, key.text.to_string()))
                    .or_default()
                    .insert(plan.name().to_owned())
            });
        }
        for column in columns {
            let place = self.model.concept(&column.concept).and_then(|concept| {
                Some((concept, self.model.concepts[concept].attribute(&column.attribute)?))
            });
            if let Some(layer) = place.and_then(|place| self.layers.get_mut(&place)) {
                layer.extend(
                    column.values.into_iter().map(|(key, datum, seen)| {
                        (key.text.to_string(), Mark { key, datum, seen: Some(seen) })
                    }),
                );
            }
        }
    }

    /// As JSON. Of each layer it gives at most `limit`, those in a situation first. A `window` is west, south, east and north.
    pub fn write(&self, limit: usize, window: Option<[f64; 4]>) -> Vec<u8> {
        let mut out = br#"{"layers":["#.to_vec();
        for (&(index, attribute), marks) in &self.layers {
            let (concept, policies) =
                (&self.model.concepts[index], |key: &String| self.involved.get(&(index, key.clone())));
            let is_in_sight = |(_, mark): &(&String, &Mark)| {
                window.zip(mark.datum.bounds()).is_none_or(|([west, south, east, north], [low, high])| {
                    low[0] <= east && high[0] >= west && low[1] <= north && high[1] >= south
                })
            };
            let mut shown: Vec<_> = marks.iter().filter(is_in_sight).collect();
            shown.sort_by_cached_key(|(key, _)| policies(key).is_none());
            let its = &concept.attributes[attribute];
            let head = serde_json::json!({
                "concept": concept.name, "attribute": its.name, "kind": its.form.kind().name(),
                "geographic": its.form.kind().space() == Some(Space::Earth), "total": shown.len(),
            });
            out.extend_from_slice(head.to_string().trim_end_matches('}').as_bytes());
            out.extend_from_slice(br#","entities":["#);
            for (key, mark) in shown.into_iter().take(limit) {
                let (seen, policies) = (
                    serde_json::json!(mark.seen.map(format_instant)),
                    serde_json::json!(Vec::from_iter(policies(key).into_iter().flatten())),
                );
                out.extend_from_slice(
                    format!(r#"{{"key":{},"seen":{seen},"policies":{policies},"place":"#, mark.key.as_key())
                        .as_bytes(),
                );
                mark.datum.write(&mut out);
                out.extend_from_slice(br#","attributes":{"#);
                let row = concept.rows.get(key.as_str()).copied().unwrap_or(u32::MAX);
                let is_coordinate = |name: &str| its.form.paths.iter().any(|path| path.as_str() == name);
                for other in concept
                    .attributes
                    .iter()
                    .skip(1)
                    .filter(|other| other.form.kind().space().is_none() && !is_coordinate(&other.name))
                    .take(8)
                {
                    let Some(value) = other.of_row(row) else { continue };
                    json::write_text(&mut out, &other.name);
                    out.push(b':');
                    value.write(&mut out);
                    out.push(b',');
                }
                json::close(&mut out, b'}');
                out.extend_from_slice(b"},");
            }
            json::close(&mut out, b']');
            out.extend_from_slice(b"},");
        }
        json::close(&mut out, b']');
        out.push(b'}');
        out
    }
}
