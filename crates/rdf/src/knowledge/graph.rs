//! Walks over the knowledge base.

use eventlets_model::excerpt;
use hashbrown::HashSet;
use oxrdf::vocab::rdf;
use oxrdf::{Dataset, NamedNode, NamedOrBlankNodeRef, Term};

use crate::vocabulary::{iri, local_name};

pub(super) fn named(name: &str) -> Term {
    NamedNode::new_unchecked(iri(name)).into()
}

/// A predicate, and whether it is followed from its object to its subject.
pub(super) type Step = (NamedNode, bool);

/// From a class to wider ones.
pub(super) const WIDER: [&str; 3] = ["rdfs:subClassOf", "owl:equivalentClass", "^owl:equivalentClass"];

#[derive(Default)]
pub(crate) struct Graph(pub Dataset);

impl Graph {
    /// The predicates and objects of a subject, in a fixed order.
    pub(super) fn about(&self, subject: &Term) -> Vec<(NamedNode, Term)> {
        let subject: NamedOrBlankNodeRef<'_> = match subject {
            Term::NamedNode(node) => node.into(),
            Term::BlankNode(node) => node.into(),
            Term::Literal(_) => return Vec::new(),
        };
        let quads = self.0.quads_for_subject(subject);
        let mut all =
            Vec::from_iter(quads.map(|quad| (quad.predicate.into_owned(), quad.object.into_owned())));
        all.sort_by_cached_key(|(predicate, object)| (predicate.clone(), object.to_string()));
        all
    }

    pub(super) fn next(&self, from: &Term, steps: &[Step]) -> Vec<Term> {
        let has =
            |predicate: &str, is_back| steps.iter().any(|it| it.1 == is_back && it.0.as_str() == predicate);
        let forward = self.about(from).into_iter().filter(|(predicate, _)| has(predicate.as_str(), false));
        let mut found = Vec::from_iter(forward.map(|(_, object)| object));
        if steps.iter().any(|(_, is_back)| *is_back) {
            let back = self.0.quads_for_object(from).filter(|quad| has(quad.predicate.as_str(), true));
            found.extend(back.map(|quad| Term::from(quad.subject.into_owned())));
            found.sort_by_cached_key(Term::to_string);
            found.dedup();
        }
        found
    }

    pub(super) fn objects(&self, subject: &Term, predicate: &str) -> Vec<Term> {
        self.next(subject, &plain(&[predicate]))
    }

    /// With those that it starts from, nearest first.
    pub(super) fn closure(&self, mut found: Vec<Term>, steps: &[Step]) -> Vec<Term> {
        let (mut seen, mut done) = (HashSet::new(), 0);
        found.retain(|term| seen.insert(term.clone()));
        while let Some(next) = found.get(done).map(|from| self.next(from, steps)) {
            found.extend(next.into_iter().filter(|term| seen.insert(term.clone())));
            done += 1;
        }
        found
    }

    pub(super) fn instances(&self, class: &str) -> Vec<Term> {
        let classes = self.closure(vec![named(class)], &reversed(&plain(&WIDER)));
        classes.iter().flat_map(|class| self.next(class, &[(rdf::TYPE.into(), true)])).collect()
    }

    /// With every relation that implies one of them: subproperties, equivalents and inverses.
    pub(super) fn implying(&self, mut steps: Vec<Step>) -> Vec<Step> {
        let same = plain(&["^rdfs:subPropertyOf", "owl:equivalentProperty", "^owl:equivalentProperty"]);
        let (inverse, mut done) = (plain(&["owl:inverseOf", "^owl:inverseOf"]), 0);
        let mut seen = HashSet::<Step>::from_iter(steps.iter().cloned());
        while let Some((predicate, is_back)) = steps.get(done).cloned() {
            for (links, is_back) in [(&same, is_back), (&inverse, !is_back)] {
                let others =
                    self.next(&predicate.clone().into(), links).into_iter().flat_map(NamedNode::try_from);
                steps.extend(others.map(|other| (other, is_back)).filter(|step| seen.insert(step.clone())));
            }
            done += 1;
        }
        steps
    }

    pub(super) fn labels(&self, term: &Term) -> Vec<String> {
        let labels = self.next(term, &plain(&["rdfs:label", "skos:prefLabel", "skos:altLabel"]));
        labels.iter().filter_map(text_of).collect()
    }

    pub(super) fn label(&self, term: &Term) -> Option<String> {
        let label = self.labels(term).into_iter().next().map(|label| excerpt(&label).into_owned());
        label.or_else(|| NamedNode::try_from(term.clone()).ok().map(|node| local_name(node.as_str())))
    }
}

pub(super) fn text_of(term: &Term) -> Option<String> {
    if let Term::Literal(literal) = term { Some(literal.value().to_owned()) } else { None }
}

/// `^` marks a step backwards.
pub(super) fn plain(names: &[&str]) -> Vec<Step> {
    let step =
        |name: &&str| (NamedNode::new_unchecked(iri(name.trim_start_matches('^'))), name.starts_with('^'));
    names.iter().map(step).collect()
}

pub(super) fn reversed(steps: &[Step]) -> Vec<Step> {
    steps.iter().map(|(predicate, is_back)| (predicate.clone(), !is_back)).collect()
}
