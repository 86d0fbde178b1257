//! `eventlets convert`: a model in another notation.

use eventlets_model::Diagnostic;
use eventlets_process::{Findings, MAX_MODEL_BYTES, convert};

use super::args::{ConvertArgs, Notation};
use super::{Stop, read_file, terminal};

pub(super) fn convert(args: &ConvertArgs) -> Result<(), Stop> {
    let (path, mut findings) = (args.file.display().to_string(), Findings::default());
    let bytes = read_file(&args.file, MAX_MODEL_BYTES)?;
    let converted = match (args.to, &args.process) {
        (Notation::Bpmn, None) => convert::to_bpmn(&path, &bytes, &mut findings),
        (Notation::Bpel, process) => convert::to_bpel(&path, &bytes, process.as_deref(), &mut findings),
        (Notation::Sparql, wanted) => to_sparql(&path, &bytes, wanted.as_deref(), &mut findings),
        _ => {
            return Err("--process is for --to bpel and sparql; BPMN has room for all processes"
                .to_owned()
                .into());
        }
    };
    findings.warnings.iter().for_each(terminal::warning);
    match (converted?, findings.errors) {
        (text, errors) if errors.is_empty() => Ok(terminal::print(text.as_bytes())?),
        (_, errors) => Err(Stop::Errors(errors)),
    }
}

fn to_sparql(
    path: &str,
    bytes: &[u8],
    wanted: Option<&str>,
    findings: &mut Findings,
) -> Result<String, Diagnostic> {
    let patterns = eventlets_pattern::translate(path, bytes, None)?;
    let ids = Vec::from_iter(patterns.iter().map(|pattern| pattern.id.as_str())).join(", ");
    let mut chosen = patterns.into_iter().filter(|pattern| wanted.is_none_or(|id| pattern.id == id));
    match (chosen.next(), chosen.next()) {
        (Some(only), None) => {
            findings.warnings.extend(only.warnings);
            Ok(only.query)
        }
        _ if ids.is_empty() => {
            Err(Diagnostic::new(format!("{path} has no pattern: that is a process with ev:input events")))
        }
        _ => Err(Diagnostic::new(format!("choose a pattern of {path} with --process: {ids}"))),
    }
}
