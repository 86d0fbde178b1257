//! The counting workload: events of uniformly random type, id and value.

use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    JsonLines,
    XmlLines,
    XmlDocument,
}

pub struct Workload {
    pub events: u32,
    pub ids: u32,
    pub step_ms: i64,
    pub format: Format,
}

impl Workload {
    /// Every format gets the same events.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut rng = fastrand::Rng::with_seed(1);
        let is_document = self.format == Format::XmlDocument;
        if is_document {
            writeln!(out, "<events>")?;
        }
        for index in 0..self.events {
            let (kind, time) =
                (if rng.bool() { "TypeA" } else { "TypeB" }, crate::START + i64::from(index) * self.step_ms);
            let (id, value) = (rng.u32(..self.ids), f64::from(rng.u32(..10_000)) / 10_000.0);
            match self.format {
                Format::JsonLines => {
                    writeln!(out, r#"{{"type":"{kind}","time":{time},"id":{id},"value":{value}}}"#)?
                }
                _ => writeln!(
                    out,
                    "<event><type>{kind}</type><time>{time}</time><id>{id}</id><value>{value}</value></event>"
                )?,
            }
        }
        if is_document {
            writeln!(out, "</events>")?;
        }
        Ok(())
    }
}
