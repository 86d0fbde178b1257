//! Answers that hooks got at once. They are logged, so that recovery gives the same.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use eventlets_engine::{Answer, Ask, Outside};

use crate::Oracle;

#[derive(Default)]
struct Shared {
    oracle: Option<Oracle>,
    is_logged: bool,
    /// Within a record an ask always gets the same, be it an answer or none.
    of_record: HashMap<Ask, Option<Answer>>,
}

#[derive(Clone, Default)]
pub(super) struct Reads(Rc<RefCell<Shared>>);

impl Reads {
    pub fn set_oracle(&self, oracle: Oracle) {
        self.0.borrow_mut().oracle = Some(oracle);
    }

    /// Starts a record. One that is run again gets only what it has logged.
    pub fn begin(&self, logged: Option<&[(Ask, Answer)]>) {
        let mut shared = self.0.borrow_mut();
        shared.is_logged = logged.is_some();
        shared.of_record =
            logged.into_iter().flatten().map(|(ask, answer)| (ask.clone(), Some(answer.clone()))).collect();
    }

    pub fn take(&self) -> Vec<(Ask, Answer)> {
        self.0.borrow_mut().of_record.drain().filter_map(|(ask, answer)| Some((ask, answer?))).collect()
    }
}

impl Outside for Reads {
    fn answer(&mut self, ask: &Ask) -> Option<Answer> {
        let Shared { oracle, is_logged, of_record } = &mut *self.0.borrow_mut();
        let mut fresh = || oracle.as_mut().filter(|_| !*is_logged)?(ask);
        // Only a replay has a service's reply at once, and there equal calls may differ.
        if ask.target == eventlets_engine::Target::Service {
            return fresh();
        }
        of_record.entry(ask.clone()).or_insert_with(fresh).clone()
    }
}
