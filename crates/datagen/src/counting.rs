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
        self.write_with(out, |_, rng| rng.u32(..self.ids))
    }

    /// Gives every id an event before any gets its second, in an order that is far from sorted.
    pub fn write_ids_in_turn(&self, out: &mut impl Write) -> io::Result<()> {
        // A prime above every u32 shares no factor with the number of ids, so its multiples reach all.
        const STRIDE: u128 = 11_400_714_819_323_198_549;
        self.write_with(out, |index, _| (u128::from(index) * STRIDE % u128::from(self.ids)) as u32)
    }

    fn write_with(
        &self,
        out: &mut impl Write,
        id_of: impl Fn(u32, &mut fastrand::Rng) -> u32,
    ) -> io::Result<()> {
        let mut rng = fastrand::Rng::with_seed(1);
        let is_document = self.format == Format::XmlDocument;
        if is_document {
            writeln!(out, "<events>")?;
        }
        for index in 0..self.events {
            let (kind, time) =
                (if rng.bool() { "TypeA" } else { "TypeB" }, crate::START + i64::from(index) * self.step_ms);
            let (id, value) = (id_of(index, &mut rng), f64::from(rng.u32(..10_000)) / 10_000.0);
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
