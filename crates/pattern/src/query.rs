//! Writes the query: regions first, then inhibitions and filters.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_expr::Expr;
use eventlets_markup::xml::{attribute, on_one_line};
use eventlets_model::time::format_duration;
use eventlets_model::{Millis, excerpt};
use eventlets_rdf::{attribute_name, stream_name};

use crate::conditions;
use crate::drawing::{
    Drawing, Events, Input, Junction, Kind, Node, Outcome, ROOT, list, named_path, setting,
};
use crate::regions::{Inhibition, Nodes, Region, Tree, Until};

/// With groups written out.
const MAX_INPUTS: usize = 100;

/// An attribute, and whether its whole value is wanted, as for the output, and not each item of an array.
type Reading = (String, bool);

/// The variables of an input, in its latest repetition.
#[derive(Default)]
struct Names {
    event: String,
    attributes: BTreeMap<Reading, String>,
}

struct Writer<'d, 'a> {
    drawing: &'d Drawing<'a>,
    taken: BTreeSet<String>,
    keys: Vec<String>,
    /// The attributes of each input that something reads.
    read: BTreeMap<usize, BTreeSet<Reading>>,
    names: BTreeMap<usize, Names>,
    /// The variables of the events of each input and group.
    events: BTreeMap<usize, Vec<String>>,
    inhibitors: Nodes,
    /// How long a match can take, and how long it must then wait.
    span: Option<Millis>,
    delay: Millis,
    /// Whether an input can be left out of a match.
    has_choice: bool,
    filters: Vec<String>,
    inputs: usize,
}

fn block(head: &str, lines: impl IntoIterator<Item = String>) -> String {
    let body = String::from_iter(lines.into_iter().map(|line| format!("  {}\n", line.replace('\n', "\n  "))));
    format!("{head}{{\n{body}}}")
}

fn window(range: Option<Millis>, delay: Millis) -> String {
    let delay = if delay > 0 { format!(" DELAY {}", format_duration(delay)) } else { String::new() };
    range.map_or(format!("[ALL{delay}]"), |range| format!("[RANGE {}{delay}]", format_duration(range)))
}

fn least(a: Option<Millis>, b: Option<Millis>) -> Option<Millis> {
    a.into_iter().chain(b).min()
}

fn may_share(a: &Input, b: &Input) -> bool {
    !matches!((&a.events, &b.events), (Events::OfType(a), Events::OfType(b)) if a != b)
}

impl Tree {
    fn parts(&self) -> &[Self] {
        match self {
            Self::Input(_) => &[],
            Self::Sequence(parts) | Self::Branches(_, parts) => parts,
            Self::Group(_, region) => std::slice::from_ref(&region.tree),
        }
    }

    fn inputs(&self) -> Vec<usize> {
        if let Self::Input(node) = self {
            vec![*node]
        } else {
            self.parts().iter().flat_map(Self::inputs).collect()
        }
    }

    fn has_choice(&self) -> bool {
        matches!(self, Self::Branches(Junction::Or, _)) || self.parts().iter().any(Self::has_choice)
    }

    /// How long a match of it can take, by itself.
    fn span(&self, drawing: &Drawing<'_>) -> Option<Millis> {
        match self {
            Self::Input(_) => Some(1),
            Self::Branches(Junction::Or, parts) => {
                parts.iter().try_fold(1, |span, part| Some(part.span(drawing)?.max(span)))
            }
            Self::Group(node, _) if let Kind::Group { within, .. } = drawing.nodes[*node].kind => within,
            _ => None,
        }
    }
}

pub(crate) fn write<'a>(drawing: &Drawing<'a>, region: &Region) -> Outcome<'a, String> {
    let within = if let Kind::Group { within, .. } = drawing.nodes[ROOT].kind { within } else { None };
    let quiet = region
        .inhibitions
        .iter()
        .filter_map(|it| if let Until::Quiet(_, time) = it.until { Some(time) } else { None });
    let (positive, (taken, keys, read, names, events, filters, inputs)) =
        (region.tree.inputs(), Default::default());
    let inhibitors = drawing.inputs().map(|(node, _)| node).filter(|node| !positive.contains(node)).collect();
    let (span, delay, has_choice) =
        (least(within, region.tree.span(drawing)), quiet.max().unwrap_or(0), region.tree.has_choice());
    let mut writer = Writer {
        drawing,
        taken,
        keys,
        read,
        names,
        events,
        inhibitors,
        span,
        delay,
        has_choice,
        filters,
        inputs,
    };
    writer.keys = drawing.keys.iter().map(|key| writer.fresh(key)).collect();
    let end = (1..drawing.nodes.len())
        .find(|&it| drawing.nodes[it].parent == ROOT && matches!(drawing.nodes[it].kind, Kind::End));
    let (end, outputs) = (end.unwrap_or(ROOT), writer.outputs(end.unwrap_or(ROOT), &positive)?);
    writer.note_reads()?;
    let body = writer.region(ROOT, region, within, true)?;

    let mut selected = writer.keys.clone();
    for (name, sources) in outputs {
        let all = Vec::from_iter(
            sources
                .iter()
                .map(|(node, attribute)| writer.names[node].attributes[&(attribute.clone(), true)].clone()),
        );
        selected.push(format!(
            "({} AS {name})",
            if all.len() == 1 { all.concat() } else { format!("COALESCE({})", all.join(", ")) }
        ));
    }
    if selected.is_empty() {
        selected.push(format!(
            "(ev:end({}) - ev:start({0}) AS {})",
            writer.events[&ROOT].join(", "),
            writer.fresh("duration")
        ));
    }
    let element = drawing.nodes[end].element;
    let output = on_one_line(
        setting(element, "output", "type").or(attribute(element, "name")).unwrap_or(drawing.nodes[ROOT].id),
    );
    let is_word = output.chars().all(|c| c.is_ascii_alphanumeric()) && !output.eq_ignore_ascii_case("query");
    let output =
        if is_word { output } else { format!("\"{}\"", output.replace('\\', "\\\\").replace('"', "\\\"")) };
    let body = block("WHERE ", [body].into_iter().chain(std::mem::take(&mut writer.filters)));
    let mut query = format!("REGISTER {output} AS\nSELECT {}\n{body}\n", selected.join(" "));
    let goes_to_one =
        |(_, a): (usize, &Input)| drawing.inputs().all(|(_, b)| a.keys == b.keys || !may_share(a, b));
    if !writer.keys.is_empty() && drawing.inputs().all(goes_to_one) {
        query += &format!("PARTITION BY {}\n", writer.keys.join(" "));
    }
    Ok(query + if drawing.consumes { "CONSUME\n" } else { "" })
}

/// An attribute of the output, and the inputs' attributes of which it is the first that is there.
type Output = (String, Vec<(usize, String)>);

impl<'a> Writer<'_, 'a> {
    fn fresh(&mut self, name: &str) -> String {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c.is_alphabetic() && c >= 'À';
        let mut variable = format!(
            "?{}",
            String::from_iter(name.chars().take(200).map(|c| if is_allowed(c) { c } else { '_' }))
        );
        let (stem, mut number) = (variable.clone(), 1);
        while !self.taken.insert(variable.clone()) {
            number += 1;
            variable = format!("{stem}_{number}");
        }
        variable
    }

    fn outputs(&mut self, end: usize, positive: &[usize]) -> Outcome<'a, Vec<Output>> {
        let mut outputs = Vec::new();
        for item in list(setting(self.drawing.nodes[end].element, "output", "attributes")) {
            let (name, path) = named_path(&item);
            let path = path.as_str();
            let (nodes, attribute) = match self.drawing.qualified(path) {
                Some((node, attribute)) => (vec![node], attribute),
                None if self.drawing.keys.contains(&item) => continue,
                None => (positive.iter().rev().copied().collect(), path),
            };
            let name = name.unwrap_or(attribute.rsplit('.').next().unwrap_or(attribute));
            let (is_word, variable) =
                (|word: &str| word.starts_with(|c: char| c.is_alphabetic() || c == '_'), self.fresh(name));
            let is_path = path.split(' ').all(is_word)
                && path.chars().all(|c| c.is_alphanumeric() || "_-. ".contains(c));
            let fault = match name {
                _ if !is_path => {
                    "it can only name an attribute, like `reading.temp`; an eventlet that takes the output can compute"
                }
                _ if self.inhibitors.contains(&nodes[0]) => "an inhibitor is in no match",
                "type" | "time" => {
                    "the output has its own `type` and `time`; give it another name, like `since = opened.time`"
                }
                _ if name.is_empty() || variable[1..] != *name => {
                    "it needs a name of its own, of letters, digits and _, like `before = first.temp`"
                }
                _ => "",
            };
            if !fault.is_empty() {
                return self
                    .drawing
                    .refuse(end, format!("has `{}` among its attributes, but {fault}", excerpt(&item)));
            }
            nodes.iter().for_each(|&node| {
                _ = self.read.entry(node).or_default().insert((attribute.to_owned(), true))
            });
            outputs.push((variable, nodes.into_iter().map(|node| (node, attribute.to_owned())).collect()));
        }
        Ok(outputs)
    }

    fn owner<'p>(&self, node: usize, path: &'p str) -> (usize, &'p str) {
        self.drawing.qualified(path).unwrap_or((node, path))
    }

    fn note_reads(&mut self) -> Outcome<'a, ()> {
        for (node, input) in self.drawing.inputs() {
            for path in input.conditions.iter().flat_map(conditions::attributes) {
                let (owner, attribute) = self.owner(node, path);
                let mut scopes = std::iter::successors(Some(node), |&it| {
                    (it != ROOT).then(|| self.drawing.nodes[it].parent)
                });
                let is_beside = scopes.nth(1).is_some_and(|scope| self.is_within(owner, scope));
                if owner != node && (self.inhibitors.contains(&owner) || !is_beside) {
                    return self.drawing.refuse(
                        node,
                        format!("has a filter on `{path}`, which is an inhibitor's, or outside its group"),
                    );
                }
                self.read.entry(owner).or_default().insert((attribute.to_owned(), false));
            }
        }
        Ok(())
    }

    fn is_within(&self, node: usize, scope: usize) -> bool {
        node == scope || node != ROOT && self.is_within(self.drawing.nodes[node].parent, scope)
    }

    /// Those that read only the input itself, or the others.
    fn conditions(&self, node: usize, are_own: bool) -> Vec<&Expr> {
        let is_own = |condition: &&Expr| {
            conditions::attributes(condition).iter().all(|path| self.owner(node, path).0 == node)
        };
        self.drawing
            .input_at(node)
            .into_iter()
            .flat_map(|input| &input.conditions)
            .filter(|it| is_own(it) == are_own)
            .collect()
    }

    fn written(&self, node: usize, are_own: bool) -> Vec<String> {
        let variable = |path: &str| {
            let (owner, attribute) = self.owner(node, path);
            self.names[&owner].attributes[&(attribute.to_owned(), false)].clone()
        };
        self.conditions(node, are_own)
            .into_iter()
            .map(|condition| conditions::write(condition, &variable))
            .collect()
    }

    fn input(&mut self, node: usize, window: &str) -> Outcome<'a, String> {
        self.inputs += 1;
        let Some(input) = self.drawing.input_at(node).filter(|_| self.inputs <= MAX_INPUTS) else {
            return self.drawing.refuse(node, format!("is beyond the limit of {MAX_INPUTS} events, counting each time that a group of several repeats"));
        };
        // A modeller's own ids tell nothing.
        let Node { id, element, .. } = self.drawing.nodes[node];
        let event = self.fresh(attribute(element, "name").filter(|_| id.starts_with("Event_")).unwrap_or(id));
        let (stream, values, mut triples) = match &input.events {
            Events::OfType(name) => {
                (stream_name(name), None, vec![format!("{event} a {}", stream_name(name))])
            }
            Events::OfSensors(all) => {
                let iris = Vec::from_iter(all.iter().map(|iri| format!("<{iri}>"))).join(" ");
                let stream = if all.len() == 1 {
                    iris.clone()
                } else {
                    self.fresh(&format!("{}_stream", &event[1..]))
                };
                (
                    stream.clone(),
                    (all.len() > 1).then(|| format!("VALUES {stream} {{ {iris} }}")),
                    vec![format!("{event} ev:sensor {stream}")],
                )
            }
        };
        let mut attributes = BTreeMap::new();
        for (attribute, key) in input.keys.iter().zip(&self.keys) {
            triples.push(format!("{} {key}", attribute_name(attribute, false)));
            attributes.extend([false, true].map(|is_whole| ((attribute.clone(), is_whole), key.clone())));
        }
        let strict = self
            .conditions(node, true)
            .into_iter()
            .filter(|it| conditions::needs_all(it))
            .flat_map(conditions::attributes);
        let (needed, mut optional) =
            (Vec::from_iter(strict.map(|path| self.owner(node, path).1.to_owned())), Vec::new());
        for (attribute, is_whole) in self
            .read
            .get(&node)
            .cloned()
            .unwrap_or_default()
            .into_iter()
            .filter(|it| !input.keys.contains(&it.0))
        {
            let variable = self.fresh(&format!("{}_{attribute}", &event[1..]));
            match (
                needed.contains(&attribute),
                format!("{} {variable}", attribute_name(&attribute, is_whole)),
            ) {
                (true, triple) => triples.push(triple),
                (false, triple) => optional.push(format!("OPTIONAL {{ {event} {triple} }}")),
            }
            attributes.insert((attribute, is_whole), variable);
        }
        self.events.insert(node, vec![event.clone()]);
        self.names.insert(node, Names { event, attributes });
        let filters = self.written(node, true).into_iter().map(|condition| format!("FILTER ({condition})"));
        let stream = block(
            &format!("STREAM {stream} {window} "),
            [triples.join(" ; ") + " ."].into_iter().chain(optional).chain(filters),
        );
        Ok(values.map_or(stream.clone(), |values| block("", [values, stream])))
    }

    fn variables(&self, nodes: impl IntoIterator<Item = usize>) -> String {
        Vec::from_iter(nodes.into_iter().flat_map(|node| self.events[&node].iter().map(String::as_str)))
            .join(", ")
    }

    /// It does not apply to a match without the events that it is about.
    fn constrain(&mut self, condition: String) {
        self.filters.push(if self.has_choice {
            format!("FILTER COALESCE({condition}, true)")
        } else {
            format!("FILTER ({condition})")
        });
    }

    fn members(tree: &Tree) -> Vec<usize> {
        match tree {
            Tree::Input(node) | Tree::Group(node, _) => vec![*node],
            _ => tree.parts().iter().flat_map(Self::members).collect(),
        }
    }

    /// `is_whole` if its match is that of the pattern, so that its windows alone can bound it.
    fn tree(&mut self, tree: &Tree, range: Option<Millis>, is_whole: bool) -> Outcome<'a, String> {
        let (separator, is_whole) = match tree {
            Tree::Input(node) if is_whole && self.delay == 0 => return self.input(*node, "[NOW]"),
            Tree::Input(node) => {
                return self.input(*node, &window(if is_whole { Some(1) } else { range }, self.delay));
            }
            Tree::Group(node, region) => return self.group(*node, region, range, is_whole),
            Tree::Sequence(_) => ("\nSEQ\n", false),
            Tree::Branches(Junction::And, _) => ("\n", false),
            Tree::Branches(Junction::Or, _) => ("\nUNION\n", is_whole),
        };
        let parts = tree
            .parts()
            .iter()
            .map(|part| self.operand(part, range, is_whole))
            .collect::<Outcome<'a, Vec<_>>>()?;
        let inputs =
            Vec::from_iter(tree.parts().iter().map(|part| {
                Vec::from_iter(part.inputs().into_iter().flat_map(|it| self.drawing.input_at(it)))
            }));
        let overlaps =
            |at: usize| inputs[at].iter().any(|a| inputs[..at].iter().flatten().any(|b| may_share(a, b)));
        if matches!(tree, Tree::Branches(Junction::And, _)) && (0..inputs.len()).any(overlaps) {
            self.filters.push(format!("FILTER ev:apart({})", self.variables(Self::members(tree))));
        }
        Ok(parts.join(separator))
    }

    fn operand(&mut self, tree: &Tree, range: Option<Millis>, is_whole: bool) -> Outcome<'a, String> {
        let text = self.tree(tree, range, is_whole)?;
        Ok(if matches!(tree, Tree::Input(_) | Tree::Group(..)) { text } else { block("", [text]) })
    }

    fn group(
        &mut self,
        node: usize,
        region: &Region,
        range: Option<Millis>,
        is_whole: bool,
    ) -> Outcome<'a, String> {
        let Kind::Group { times, within } = self.drawing.nodes[node].kind else { return Ok(String::new()) };
        let (range, mut events) = (if is_whole { least(range, within) } else { range }, Vec::new());
        let text = if let (Tree::Input(only), [], 2..) = (&region.tree, &region.inhibitions[..], times) {
            let (stream, by) =
                (self.region(node, region, range, false)?, if self.keys.is_empty() { "" } else { "BY " });
            let head = format!("REPEAT {times} {} {by}{}", self.names[only].event, self.keys.join(" "));
            block(&format!("{} ", head.trim_end()), [stream])
        } else {
            let mut rounds = Vec::new();
            for _ in 0..times {
                let round = self.region(node, region, range, false)?;
                rounds.push(if times > 1 { block("", [round]) } else { round });
                events.append(self.events.entry(node).or_default());
            }
            self.events.insert(node, events);
            block("", [rounds.join("\nSEQ\n")])
        };
        if let Some(within) = within.filter(|_| !is_whole) {
            self.constrain(format!("ev:end({}) - ev:start({0}) < {within}", self.variables([node])));
        }
        Ok(text)
    }

    fn region(
        &mut self,
        scope: usize,
        region: &Region,
        range: Option<Millis>,
        is_whole: bool,
    ) -> Outcome<'a, String> {
        let (text, members) = (self.tree(&region.tree, range, is_whole)?, Self::members(&region.tree));
        self.events.insert(scope, members.iter().flat_map(|node| self.events[node].clone()).collect());
        for node in members {
            for condition in self.written(node, false) {
                let guard = if self.has_choice {
                    format!("!BOUND({}) || ", self.names[&node].event)
                } else {
                    String::new()
                };
                self.filters.push(format!("FILTER ({guard}{condition})"));
            }
        }
        for gap in &region.gaps {
            let [before, after] = gap.ends.each_ref().map(|nodes| self.variables(nodes.iter().copied()));
            for (bound, relation) in gap.bounds.into_iter().zip([">=", "<="]) {
                bound.into_iter().for_each(|bound| {
                    self.constrain(format!("ev:start({after}) - ev:end({before}) {relation} {bound}"))
                });
            }
        }
        region.inhibitions.iter().try_for_each(|inhibition| self.inhibition(inhibition)).map(|()| text)
    }

    /// Its window keeps an inhibitor for as long as any match that it spoils could last.
    fn inhibition(&mut self, Inhibition { input, after, until, within }: &Inhibition) -> Outcome<'a, ()> {
        let pattern =
            if let Kind::Group { within, .. } = self.drawing.nodes[ROOT].kind { within } else { None };
        let within = within.or(pattern.filter(|_| after.is_empty()));
        let lasting = |more: Option<Millis>| Some(self.span? + more?);
        let window = match until {
            Until::Quiet(..) => window(lasting(Some(self.delay)), 0),
            _ => window(lasting(if after.is_empty() { within } else { Some(0) }), self.delay),
        };
        let (stream, mut terms) = (self.input(*input, &window)?, self.written(*input, false));
        terms.iter_mut().for_each(|term| *term = format!("({term})"));
        let own = self.variables([*input]);
        let (nodes, [order, time]) = match until {
            Until::FirstOf(nodes) => (nodes.clone(), ["first", "start"]),
            Until::LastOf(nodes) | Until::Quiet(nodes, _) => (nodes.clone(), ["last", "end"]),
        };
        let theirs = self.variables(nodes);
        if let Until::Quiet(_, quiet) = until {
            terms.push(format!(
                "ev:first({own}) > ev:last({theirs}) && ev:start({own}) - ev:end({theirs}) < {quiet}"
            ));
        } else {
            terms
                .extend((!after.is_empty()).then(|| {
                    format!("ev:first({own}) > ev:last({})", self.variables(after.iter().copied()))
                }));
            terms.push(format!("ev:first({own}) < ev:{order}({theirs})"));
            terms.extend(within.map(|within| format!("ev:{time}({theirs}) - ev:start({own}) < {within}")));
        }
        self.filters.push(block("FILTER NOT EXISTS ", [stream, format!("FILTER ({})", terms.join(" && "))]));
        Ok(())
    }
}
