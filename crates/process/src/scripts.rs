//! Script tasks. Those of a file become one module, in which each has the lines that it has in the file.

use std::sync::Arc;

use eventlets_model::{Diagnostic, Function};

use crate::model::{Kind, Process};

/// Compiles a module that stands for the file at that path, and gives its exports with these names.
pub type Compiler<'a> =
    &'a mut dyn FnMut(&str, String, &[String]) -> Result<Vec<Arc<dyn Function>>, Diagnostic>;

const RUNNER: &str = "
function run(current, script) {
  try { script(); } catch (error) {
    if (error?.errorCode == null) throw error;
    return { data: current(), errorCode: String(error.errorCode), errorMessage: error.errorMessage ?? error.message };
  }
  const data = current();
  if (Object(data) !== data || Array.isArray(data)) throw new TypeError('data must stay an object');
  return { data };
}
";

pub(crate) fn compile(processes: &mut [Process], compiler: Compiler<'_>) -> Result<(), Diagnostic> {
    let Some(file) = processes.first().map(|process| process.file.clone()) else { return Ok(()) };
    let nodes = processes.iter_mut().flat_map(|process| &mut process.nodes);
    let mut scripts: Vec<_> = nodes
        .filter_map(|node| if let Kind::Script(script) = &mut node.kind { Some(script) } else { None })
        .collect();
    scripts.sort_by_key(|script| script.offset);
    let (mut module, mut names, mut offset, mut lines_behind) = (String::new(), Vec::new(), 0, 0_isize);
    for script in &scripts {
        lines_behind += file.text[offset..script.offset].matches('\n').count() as isize;
        module += &"\n".repeat(lines_behind.max(0) as usize);
        names.push(format!("script{}", names.len()));
        module += &format!(
            "export const {} = (data, key, now) => run(() => data, () => {{ {}\n}});",
            names[names.len() - 1],
            script.text
        );
        (offset, lines_behind) =
            (script.offset, lines_behind.min(0) - script.text.matches('\n').count() as isize - 1);
    }
    if !scripts.is_empty() {
        let functions = compiler(&file.path, module + RUNNER, &names)?;
        scripts.into_iter().zip(functions).for_each(|(script, function)| script.function = Some(function));
    }
    Ok(())
}
