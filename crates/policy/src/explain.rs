//! Shows a policy's logic tree, and the components that were generated from it.

use eventlets_model::time::format_duration;

use crate::tree::{Edge, Node};
use crate::{ACTION_TYPE, Plan, query};

impl Plan {
    /// As in `person with status = 'guest'`.
    pub(crate) fn describe_kind(&self, party: usize) -> String {
        let constraints: Vec<_> =
            self.tree.parties[party].constraints.iter().map(|constraint| constraint.text.as_str()).collect();
        let with = if constraints.is_empty() {
            String::new()
        } else {
            format!(" with {}", constraints.join(" and "))
        };
        format!("{}{with}", self.concept_of(party).name)
    }

    fn describe_party(&self, party: usize) -> String {
        match (&self.tree.parties[party].alias, self.tree.parties[party].is_negated) {
            (_, true) => format!("no {}", self.describe_kind(party)),
            (Some(alias), false) => format!("{alias}, a {}", self.describe_kind(party)),
            (None, false) => format!("some {}", self.describe_kind(party)),
        }
    }

    fn draw(&self, node: &Node, first: &str, rest: &str, text: &mut String) {
        let branches = |count: usize| {
            (1..=count).map(move |place| if place == count { ("└─ ", "   ") } else { ("├─ ", "│  ") })
        };
        match node {
            Node::Party(party) => *text += &format!("{first}{}\n", self.describe_party(*party)),
            Node::Edge(index) => {
                let edge = &self.tree.edges[*index];
                let is_plain_not =
                    edge.is_negated && edge.parties.iter().all(|&party| !self.tree.parties[party].is_negated);
                *text += &format!(
                    "{first}({}) {}{}\n",
                    index + 1,
                    if is_plain_not { "not " } else { "" },
                    edge.text
                );
                for (side, (branch, _)) in branches(2).enumerate() {
                    let attribute = self.attribute_of(edge, side);
                    let origin = if attribute.is_dynamic() { "dynamic" } else { "static" };
                    *text += &format!(
                        "{rest}{branch}{}: {}, {origin}\n",
                        self.describe_party(edge.parties[side]),
                        attribute.name
                    );
                }
            }
            Node::And(nodes) | Node::Or(nodes) => {
                *text += &format!("{first}{}\n", if matches!(node, Node::And(_)) { "AND" } else { "OR" });
                for (node, (branch, trunk)) in nodes.iter().zip(branches(nodes.len())) {
                    self.draw(node, &format!("{rest}{branch}"), &format!("{rest}{trunk}"), text);
                }
            }
        }
    }

    /// The names of its eventlets. The correlation component is the last.
    pub fn components(&self) -> Vec<String> {
        self.queried().map(|concept| query::name(self, concept)).chain([self.name().to_owned()]).collect()
    }

    fn describe_edge(&self, index: usize) -> String {
        let edge = &self.tree.edges[index];
        format!(
            "({}) {}, {}",
            index + 1,
            edge.text,
            if edge.relation.reach().is_some() { "by a spatial index" } else { "by trying each" }
        )
    }

    pub fn explain(&self) -> String {
        let mut text = format!("policy {}\n", self.name());
        self.draw(&self.tree.root, "  ", "  ", &mut text);
        let row = |label: &str, value: String| format!("    {label:<10} {value}\n");
        let dynamic_sides = |edge| {
            (0..2).filter(|&side| self.attribute_of(&self.tree.edges[edge], side).is_dynamic()).count()
        };
        for concept in self.queried() {
            let (its, filter) = (&self.model.concepts[concept], query::filter(self, concept));
            text += &format!(
                "\n  query component {}, one instance for each {}\n",
                query::name(self, concept),
                its.key.texts().collect::<String>()
            );
            text += &row(
                "takes",
                if filter.text().is_empty() { "all events".to_owned() } else { filter.text().to_owned() },
            );
            for attribute in
                (0..self.tracked[concept].len()).map(|slot| self.tracked_attribute(concept, slot))
            {
                let (from, stale) = (
                    attribute.form.paths.iter().map(|path| path.as_str()).collect::<Vec<_>>(),
                    attribute.stale().map(format_duration),
                );
                text += &row(
                    "reads",
                    format!(
                        "{} from {}{}",
                        attribute.name,
                        from.join(", "),
                        stale.map(|it| format!(", stale after {it}")).unwrap_or_default()
                    ),
                );
            }
            for attribute in self
                .attributes_read(concept)
                .map(|index| &its.attributes[index])
                .filter(|it| !it.rows().is_empty())
            {
                text += &row(
                    "looks up",
                    format!("{} in the table {}", attribute.name, its.table.as_deref().unwrap_or_default()),
                );
            }
            let is_its = |(edge, its, side): &(usize, &Edge, usize)| {
                dynamic_sides(*edge) == 1 && self.attribute_of(its, *side).is_dynamic()
            };
            text.extend(
                self.sides_of(concept)
                    .filter(is_its)
                    .map(|(edge, ..)| row("finds", self.describe_edge(edge))),
            );
        }
        text += &format!("\n  correlation component {}, one instance\n", self.name());
        text.extend(
            self.queried().map(|concept| row("takes", format!("what {} finds", query::name(self, concept)))),
        );
        text.extend(
            (0..self.tree.edges.len())
                .filter(|&edge| dynamic_sides(edge) != 1)
                .map(|edge| row("finds", self.describe_edge(edge))),
        );
        let aliases = |clause: &crate::tree::Clause| {
            clause
                .parties
                .iter()
                .filter_map(|&party| self.tree.parties[party].alias.as_deref())
                .collect::<Vec<_>>()
                .join(" and ")
        };
        for aliases in self.clauses.iter().map(aliases).collect::<std::collections::BTreeSet<_>>() {
            text += &row(
                "fires",
                if aliases.is_empty() {
                    "when the situation comes about".to_owned()
                } else {
                    format!("for each {aliases} for which the situation comes about")
                },
            );
        }
        text.extend(self.actions().iter().map(|action| row("publishes", format!("{ACTION_TYPE}: {action}"))));
        text
    }
}
