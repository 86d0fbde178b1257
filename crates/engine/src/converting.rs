//! Routing in an app with contexts: each filter and key sees the event as its eventlet will.

use eventlets_context::{Consumer, ContextId, Contexts, Conversion, ROOT};
use eventlets_expr::Reference;
use eventlets_model::{Block, Diagnostic, Event, OwnedEvent, Path, Place, Value, ViewId};
use smallvec::SmallVec;

use crate::{App, Prototype, Route};

/// The hook of a dead letter whose event could not be converted. After a colon comes its publisher, if it has one.
pub const CONVERSION: &str = "conversion";

/// The attributes of the view that stands for a failure.
const FAILURE: [&str; 4] = ["$error", "$file", "$line", "$column"];

pub(crate) struct Converter {
    contexts: Contexts,
    /// By eventlet.
    ids: Vec<ContextId>,
}

fn consumer(prototype: &Prototype, context: ContextId) -> Consumer<'_> {
    let name = |reference: &Reference| reference.name().to_owned();
    let routes_by =
        prototype.subscriptions().flat_map(|filter| filter.references()).chain(prototype.key.references());
    Consumer {
        name: &prototype.name,
        context,
        filters: prototype.subscriptions().collect(),
        routes_by: routes_by.map(|reference| name(&reference)).collect(),
        reads: prototype.reads_no_more.then(|| prototype.reads.iter().map(name).collect()),
    }
}

fn note_failure(block: &mut Block, index: usize, Diagnostic { message, place }: &Diagnostic) -> ViewId {
    let number = |number: usize| Value::Int(number as i64);
    let place =
        place.iter().flat_map(|place| [Value::Text(&place.file), number(place.line), number(place.column)]);
    let view = block.add_view(index, None);
    for (name, value) in FAILURE.into_iter().zip([Value::Text(message)].into_iter().chain(place)) {
        let cell = block.import(value);
        block.edit_view(view, &Path::new(&[name]), Some(cell));
    }
    view
}

pub(crate) fn failure_in(view: Event<'_>) -> Diagnostic {
    let [message, file, line, column] = FAILURE.map(|name| view.get(name));
    let number = |value| if let Some(Value::Int(number)) = value { number as usize } else { 0 };
    let place = |file: &str| Place {
        file: file.to_owned(),
        line: number(line),
        column: number(column),
        line_text: None,
    };
    Diagnostic::at(
        file.and_then(Value::as_text).map(place),
        message.and_then(Value::as_text).unwrap_or_default(),
    )
}

impl App {
    pub fn with_contexts(self, contexts: Option<Contexts>) -> Result<Self, Diagnostic> {
        let id_of = |prototype: &Prototype| match (&prototype.context, &contexts) {
            (None, _) => Ok(ROOT),
            (Some(name), Some(contexts)) => contexts.id_of(name),
            (Some(name), None) => Err(format!(
                "there is no context `{name}`; declare it as [contexts.{name}] in eventlets.toml"
            )),
        };
        let ids = self
            .prototypes()
            .iter()
            .map(|each| id_of(each).map_err(|cause| Diagnostic::at(each.place.clone(), cause)));
        let ids = ids.collect::<Result<Vec<_>, _>>()?;
        let Some(mut contexts) = contexts else { return Ok(self) };
        let consumers: Vec<_> =
            self.prototypes().iter().zip(&ids).map(|(prototype, &id)| consumer(prototype, id)).collect();
        contexts.bind(&consumers).map_err(Diagnostic::new)?;
        let mut app = self;
        app.converter = Some(Converter { contexts, ids });
        Ok(app)
    }

    pub fn contexts(&self) -> Option<&Contexts> {
        self.converter.as_ref().map(|converter| &converter.contexts)
    }

    /// What one eventlet has as the type of an event that another publishes, or that comes from outside.
    pub fn type_as_seen<'a>(
        &'a self,
        event_type: &'a str,
        publisher: Option<usize>,
        consumer: usize,
    ) -> &'a str {
        self.converter.as_ref().map_or(event_type, |Converter { contexts, ids }| {
            contexts.type_as_seen(event_type, publisher.map_or(ROOT, |id| ids[id]), ids[consumer])
        })
    }

    /// All that any eventlet has as that type.
    pub(crate) fn types_as_seen<'a>(&'a self, event_type: &'a str, publisher: Option<usize>) -> Vec<&'a str> {
        self.converter.as_ref().map_or(vec![event_type], |Converter { contexts, ids }| {
            let from = publisher.map_or(ROOT, |id| ids[id]);
            contexts.consumed().iter().map(|&to| contexts.type_as_seen(event_type, from, to)).collect()
        })
    }

    /// An event as one eventlet gets it, for the rare delivery that has no route.
    pub fn event_as_seen(
        &self,
        event: Event<'_>,
        publisher: Option<usize>,
        consumer: usize,
    ) -> Result<OwnedEvent, Diagnostic> {
        let Some(Converter { contexts, ids }) = &self.converter else { return Ok(event.into()) };
        let mut block = Block::default();
        block.push(event);
        let conversion = contexts.convert(event, 0, publisher.map(|id| ids[id]), &mut Vec::new());
        let view =
            conversion.map(|mut conversion| conversion.view(&mut block, ids[consumer], true)).transpose();
        Ok(block.seen(0, view.map_err(|failure| *failure)?.flatten()).into())
    }

    pub(crate) fn route_converted(
        &self,
        Converter { contexts, ids }: &Converter,
        block: &mut Block,
        index: usize,
        publisher: Option<u32>,
        candidates: &mut Vec<u32>,
        visit: impl FnMut(Route),
    ) {
        let is_fed =
            |id: u32| publisher.is_none_or(|publisher| self.may_feed(publisher as usize, id as usize));
        let published = publisher.map(|id| ids[id as usize]);
        let Some(mut conversion) = contexts.convert(block.event(index), index, published, candidates) else {
            return self.route_as_it_is(block.event(index), candidates, is_fed, visit);
        };
        let mut routes = SmallVec::<[Route; 2]>::new();
        for &context in contexts.consumed() {
            if conversion.type_in(context).is_none() {
                continue;
            }
            let (first, offered) = (routes.len(), |id: u32| ids[id as usize] == context && is_fed(id));
            let converted = match conversion.view(block, context, false) {
                Ok(partial) => {
                    self.route_as_it_is(block.seen(index, partial), candidates, offered, |route| {
                        routes.push(route)
                    });
                    if routes.len() == first {
                        continue;
                    }
                    conversion.view(block, context, true)
                }
                Err(failure) => {
                    routes.extend(self.routes_by_type(&conversion, context, offered));
                    Err(failure)
                }
            };
            let is_unconvertible = converted.is_err();
            let view = converted.unwrap_or_else(|failure| Some(note_failure(block, index, &failure)));
            routes[first..]
                .iter_mut()
                .for_each(|route| (route.view, route.is_unconvertible) = (view, is_unconvertible));
        }
        if contexts.consumed().len() > 1 {
            routes.sort_unstable_by_key(|route| route.eventlet);
        }
        routes.into_iter().for_each(visit);
    }

    /// Where filters cannot be evaluated, each eventlet that may have taken the event gets a dead letter.
    #[cold]
    fn routes_by_type(
        &self,
        conversion: &Conversion<'_>,
        context: ContextId,
        offered: impl Fn(u32) -> bool,
    ) -> Vec<Route> {
        let event_type = conversion.type_in(context).unwrap_or_default();
        let takes = |(id, prototype): &(u32, &Prototype)| {
            offered(*id) && prototype.filter.may_accept_type(event_type)
        };
        (0..)
            .zip(self.prototypes())
            .filter(takes)
            .map(|(id, _)| self.monitors.route_to(id, None, true, false))
            .collect()
    }
}
