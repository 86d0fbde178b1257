//! `eventlets convert`: a model in another notation.

use eventlets_process::{Findings, MAX_MODEL_BYTES, convert};

use super::args::{ConvertArgs, Notation};
use super::{Stop, read_file, terminal};

pub(super) fn convert(args: &ConvertArgs) -> Result<(), Stop> {
    let (path, mut findings) = (args.file.display().to_string(), Findings::default());
    let bytes = read_file(&args.file, MAX_MODEL_BYTES)?;
    let converted = match (args.to, &args.process) {
        (Notation::Bpmn, None) => convert::to_bpmn(&path, &bytes, &mut findings),
        (Notation::Bpel, process) => convert::to_bpel(&path, &bytes, process.as_deref(), &mut findings),
        _ => return Err("--process is for --to bpel; BPMN has room for all processes".to_owned().into()),
    };
    findings.warnings.iter().for_each(terminal::warning);
    match (converted?, findings.errors) {
        (text, errors) if errors.is_empty() => Ok(terminal::print(text.as_bytes())?),
        (_, errors) => Err(Stop::Errors(errors)),
    }
}
