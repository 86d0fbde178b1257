//! `eventlets convert`: a model in another notation.

use eventlets_process::{Findings, MAX_MODEL_BYTES, convert};

use super::args::{ConvertArgs, Notation};
use super::{Stop, terminal};

pub(super) fn convert(args: &ConvertArgs) -> Result<(), Stop> {
    let (path, mut bytes, mut findings) = (args.file.display().to_string(), Vec::new(), Findings::default());
    let read = |file| {
        std::io::Read::read_to_end(&mut std::io::Read::take(file, MAX_MODEL_BYTES as u64 + 1), &mut bytes)
    };
    std::fs::File::open(&args.file).and_then(read).map_err(|error| format!("cannot read {path}: {error}"))?;
    if bytes.len() > MAX_MODEL_BYTES {
        return Err(format!("{path} is larger than the limit of {} MiB", MAX_MODEL_BYTES >> 20).into());
    }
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
