//! Business processes with stream tasks: BPMN that runs as eventlets, EPCs that become BPMN, and BPEL to export.
//!
//! ```text
//! EPML ─► BPMN ─► model ─► check ─► the process's eventlet, those that serve it, and a control for each stream task
//!                   └────► BPEL
//! ```

mod check;
mod condition;
pub mod convert;
mod model;
mod run;
mod scripts;
mod streams;
mod timing;

use std::sync::Arc;

use eventlets_engine::Prototype;
use eventlets_markup::{bpmn, soap, xml};
use eventlets_model::Diagnostic;

pub use check::Surroundings;
pub use model::{File, Findings, Process};
pub use run::{Instance, OpenTask};
pub use scripts::Compiler;
pub use streams::{CALLBACKS, Callback, Order, Progress, Registration, SOAP_NAMESPACE, control_of};

/// The types of the events that a process takes.
pub const START_PROCESS: &str = "StartProcess";
pub const COMPLETE_TASK: &str = "CompleteTask";
pub const SET_VARIABLES: &str = "SetVariables";
/// Those that it publishes.
pub const TASK_OPENED: &str = "TaskOpened";
pub const PROCESS_ENDED: &str = "ProcessEnded";
pub const STREAM_TASK_COMPLETED: &str = "StreamTaskCompleted";

/// The attribute of those events that has the key of a process instance.
pub const INSTANCE: &str = "instance";

pub const MAX_MODEL_BYTES: usize = 16 << 20;

/// The processes of an app, and the stream tasks that other engines have registered.
#[derive(Default)]
pub struct Processes {
    pub all: Vec<Arc<Process>>,
    pub registrations: Vec<Registration>,
}

impl Processes {
    /// Reads a file of BPMN or EPML.
    pub fn add(
        &mut self,
        path: &str,
        bytes: &[u8],
        scripts: Compiler<'_>,
        findings: &mut Findings,
    ) -> Result<(), Diagnostic> {
        let file = Arc::new(convert::read(path, bytes, findings)?);
        let mut processes = model::Definitions::processes(&file, findings)?;
        if processes.is_empty()
            && !xml::parse(path, &file.text)?.root_element().children().any(|it| bpmn::is_pattern(&it))
        {
            findings.warn(|| {
                Diagnostic::new(format!("{path} is not used: it has no process with anything in it"))
            });
        }
        scripts::compile(&mut processes, scripts)?;
        self.all.extend(processes.into_iter().map(Arc::new));
        Ok(())
    }

    pub fn find(&self, id: &str) -> Option<&Arc<Process>> {
        self.all.iter().find(|process| process.id() == id)
    }

    /// Adds their eventlets to the others of the app, and gives those that are stream tasks their streams.
    pub fn compile(
        &self,
        prototypes: &mut Vec<Prototype>,
        around: &Surroundings<'_>,
        findings: &mut Findings,
    ) {
        prototypes.extend(self.all.iter().flat_map(|process| run::prototypes(process, self.all.len() == 1)));
        streams::bind(&self.all, &self.registrations, prototypes, findings);
        // Where elements stand in for what cannot be executed, any doubt could be unfounded.
        if findings.errors.is_empty() {
            check::check(&self.all, prototypes, around, findings);
        }
    }
}
