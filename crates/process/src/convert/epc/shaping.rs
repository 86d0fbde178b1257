//! Turns the graph of an EPC into that of a process.

use super::chain::{Arc, Chain, Item, Sort};

impl Chain {
    fn add(&mut self, sort: Sort, beside: usize, suffix: &str) -> usize {
        let Item { id, offset, .. } = &self.items[beside];
        self.items.push(Item {
            sort,
            id: format!("{id}_{suffix}"),
            name: String::new(),
            attributes: Default::default(),
            offset: *offset,
        });
        self.items.len() - 1
    }

    fn join(&mut self, source: usize, target: usize) {
        self.flows.push(Arc { ends: [source, target], offset: self.items[source].offset, ..Arc::default() });
    }

    /// A loop around just a stream function is an event that it raises (Figure 5.14 d). Returns the names of those.
    pub fn open_loops(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        for function in 0..self.items.len() {
            if self.items[function].sort != Sort::Function
                || self.stream_service(function).is_none_or(|(_, arc)| Self::ends_processing(arc))
            {
                continue;
            }
            let (&[join], &[split]) = (&self.before(function)[..], &self.after(function)[..]) else {
                continue;
            };
            if [join, split].iter().any(|&it| self.items[it].sort != Sort::Xor) {
                continue;
            }
            for event in self.after(split) {
                let (Sort::Event, &[next], 1) =
                    (self.items[event].sort, &self.after(event)[..], self.before(event).len())
                else {
                    continue;
                };
                let forks_off = self.items[next].sort == Sort::And && self.after(next).contains(&join);
                if next == join || forks_off {
                    let last = if forks_off { next } else { event };
                    self.flows.retain(|arc| arc.ends != [split, event] && arc.ends != [last, join]);
                    self.items[event].sort = Sort::Raised(function);
                    names.extend((!forks_off).then(|| self.lead_on(event)).flatten());
                }
            }
        }
        names
    }

    /// It is consumed where a start event has its name: in this chain, or else, by a message, in another.
    fn lead_on(&mut self, event: usize) -> Option<String> {
        let name = self.items[event].name.clone();
        let is_its = |&it: &usize| {
            self.items[it].sort == Sort::Event && self.items[it].name == name && self.before(it).is_empty()
        };
        let Some(start) = (0..self.items.len()).find(is_its) else {
            let notice = self.add(Sort::Notice, event, "sent");
            self.items[notice].name = format!("{name} reported");
            self.join(event, notice);
            return Some(name);
        };
        self.flows.iter_mut().filter(|arc| arc.ends[0] == start).for_each(|arc| arc.ends[0] = event);
        self.items[start].sort = Sort::Gone;
        None
    }

    /// Every path gets a start event and an end event.
    pub fn close_ends(&mut self) {
        for item in 0..self.items.len() {
            let (has_before, has_after) = (!self.before(item).is_empty(), !self.after(item).is_empty());
            match self.items[item].sort {
                Sort::Event | Sort::Xor | Sort::And | Sort::Or if !has_before && !has_after => {
                    self.items[item].sort = Sort::Gone
                }
                Sort::Function | Sort::Xor | Sort::And | Sort::Or => {
                    if !has_before {
                        let start = self.add(Sort::Event, item, "start");
                        self.join(start, item);
                    }
                    if !has_after {
                        let end = self.add(Sort::Event, item, "end");
                        self.join(item, end);
                    }
                }
                _ => {}
            }
        }
        let has_start =
            (0..self.items.len()).any(|it| self.items[it].sort == Sort::Event && self.before(it).is_empty());
        if let Some(first) = self
            .items
            .iter()
            .position(|it| it.is_in_flow() && !matches!(it.sort, Sort::Raised(_)))
            .filter(|_| !has_start)
        {
            let start = self.add(Sort::Event, first, "start");
            self.join(start, first);
        }
    }

    /// In BPMN each start event begins an instance of its own, so those that must all happen get one before them.
    pub fn gather_starts(&mut self) {
        let first_join = |start: usize| {
            let path = std::iter::successors(Some(start), |&item| self.after(item).first().copied());
            path.take(self.items.len())
                .find(|&item| self.items[item].sort != Sort::Xor && self.before(item).len() > 1)
        };
        let is_start = |&it: &usize| self.items[it].sort == Sort::Event && self.before(it).is_empty();
        let is_joined = |&it: &usize| {
            first_join(it).is_some_and(|join| matches!(self.items[join].sort, Sort::And | Sort::Or))
        };
        let starts: Vec<_> = (0..self.items.len()).filter(is_start).filter(is_joined).collect();
        if let [first, _, ..] = starts[..] {
            let (start, fork) = (self.add(Sort::Event, first, "start"), self.add(Sort::And, first, "fork"));
            self.join(start, fork);
            starts.into_iter().for_each(|event| self.join(fork, event));
        }
    }

    /// An event within the flow only names the way that leads to it, unless it is `awaited`.
    pub fn drop_inner_events(&mut self, is_awaited: impl Fn(&Item) -> bool) {
        for index in 0..self.items.len() {
            let item = &self.items[index];
            let (&[before], &[after]) = (&self.before(index)[..], &self.after(index)[..]) else { continue };
            if before == index || !(item.is_connector() || item.sort == Sort::Event && !is_awaited(item)) {
                continue;
            }
            let is_choice =
                matches!(self.items[before].sort, Sort::Xor | Sort::Or) && item.sort == Sort::Event;
            self.flows.retain(|arc| arc.ends[0] != index);
            for arc in self.flows.iter_mut().filter(|arc| arc.ends[1] == index) {
                arc.ends[1] = after;
                if is_choice && arc.name.is_empty() {
                    arc.name.clone_from(&item.name);
                }
                if is_choice && arc.attributes.get("condition").is_none() {
                    arc.attributes = item.attributes.clone();
                }
            }
            self.items[index].sort = Sort::Gone;
        }
    }
}
