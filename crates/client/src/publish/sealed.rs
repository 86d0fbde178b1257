//! `publish --keys`: events are read and sealed here, and go to a broker or a server.

use std::path::Path;

use eventlets_connect::{Connections, Outgoing, Outlet, Settings};
use eventlets_input::{Chunk, Decoded, Input, Options, TimeUse};
use eventlets_model::time::format_instant;
use eventlets_model::{Block, Value};

use super::batches::{Batch, FULL_BATCH_BYTES};
use super::{Publisher, explain};
use crate::args::Sealing;
use crate::terminal;

const SINK: &str = "--broker";

/// The options are the keys of a sink.
fn connections(broker: &str, sealing: &Sealing) -> Result<Connections, String> {
    if !["nats://", "tls://", "mqtt://", "mqtts://"].iter().any(|scheme| broker.starts_with(scheme)) {
        return Err("--broker starts with nats://, tls://, mqtt:// or mqtts://; a server of ours is given by --server".to_owned());
    }
    let topic = sealing
        .topic
        .as_deref()
        .filter(|topic| !topic.contains('{'))
        .ok_or("--broker needs a --topic, without a {name}")?;
    let options = sealing.broker_option.iter().map(|option| option.split_once('=').unwrap_or((option, "")));
    if let Some((key, _)) =
        options.clone().find(|(key, _)| ["broker", "topic", "filter", "delivery"].contains(key))
    {
        return Err(format!("`{key}` is no --broker-option"));
    }
    let entry = |(key, value): (&str, &str)| {
        (
            key.to_owned(),
            value.parse().ok().filter(|_| key == "tls").map_or(value.into(), toml::Value::Boolean),
        )
    };
    let sink = toml::Table::from_iter(options.chain([("broker", broker), ("topic", topic)]).map(entry));
    let settings = Settings::parse(&format!("[sinks.{SINK}]\n{sink}")).map_err(|mistake| mistake.message)?;
    Connections::new(&settings, Path::new(""))
}

/// What is sealed and not yet sent, for a server or for a broker.
#[derive(Default)]
struct Pending {
    lines: Vec<u8>,
    messages: Vec<Outgoing>,
    count: usize,
    first_line: u64,
}

impl Publisher<'_> {
    pub(super) fn publish_sealed(&mut self, keys: &Path) -> Result<(), String> {
        let sealing = &self.args.sealing;
        let mut sealer = eventlets_private::Publisher::open(keys, sealing.policy.as_deref())?;
        let connections = sealing.broker.as_deref().map(|broker| connections(broker, sealing)).transpose()?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        let (_entered, client) = (runtime.enter(), format!("eventletsp{:013x}", fastrand::u64(..) >> 12));
        let mut outlet = connections.as_ref().map(|it| it.outlet(SINK, &client)).transpose()?;
        self.args.files.iter().try_for_each(|path| self.seal_input(path, &mut sealer, &mut outlet))
    }

    fn seal_input(
        &mut self,
        path: &Path,
        sealer: &mut eventlets_private::Publisher,
        outlet: &mut Option<Box<dyn Outlet + '_>>,
    ) -> Result<(), String> {
        let mut options = Options::default();
        self.args.reading.parameters().try_for_each(|(name, value)| options.set(name, value))?;
        let says_time =
            self.args.reading.parameters().any(|(name, _)| name.starts_with("time") || name == "dateOrder");
        options.time_use = if says_time { TimeUse::Required } else { TimeUse::Ignored };
        let (name, mut input) =
            (path.display().to_string(), Input::open(&[path.to_owned()], &options).map_err(|error| error.0)?);
        input.notes.iter().for_each(terminal::warning);
        let most =
            outlet.as_ref().map_or(usize::MAX, |outlet| outlet.most_at_once()).min(self.args.batch as usize);
        let (mut chunk, mut decoded, mut pending, mut timed) =
            (Chunk::default(), Decoded::default(), Pending::default(), Block::default());
        while input.reader.read(&mut chunk).map_err(|error| error.0)? {
            input.decoder.decode(&chunk, &mut decoded);
            let mut refusals =
                Vec::from_iter(decoded.rejects.iter().map(|reject| (reject.origin, reject.reason.clone())));
            for mut event in decoded.block.events() {
                let origin = event.origin();
                if pending.count == 0 {
                    sealer.refresh()?;
                    pending.first_line = origin.line;
                }
                // The subscriber is not told how times were written.
                if let Some(time) = event.time().filter(|_| says_time) {
                    timed.clear();
                    timed.push(event);
                    timed.set_in_last("time", Value::Text(&format_instant(time)));
                    event = timed.event(0);
                }
                let sealed = match outlet {
                    None => sealer.event(event).map(|json| pending.lines.extend(json.bytes().chain([b'\n']))),
                    Some(_) => sealer.message(event).map(|(routes, json)| {
                        pending.messages.push(Outgoing { id: eventlets_private::id_of(&json), json, routes });
                    }),
                };
                pending.count += usize::from(sealed.map_err(|cause| refusals.push((origin, cause))).is_ok());
                if pending.count >= most || pending.lines.len() >= FULL_BATCH_BYTES {
                    self.flush(&name, std::mem::take(&mut pending), outlet)?;
                }
            }
            self.totals.rejected += refusals.len() as u64;
            refusals.iter().for_each(|(origin, cause)| {
                terminal::error(format_args!("{}: {cause}", input.decoder.locate(*origin)))
            });
            self.flush(&name, std::mem::take(&mut pending), outlet)?;
        }
        Ok(())
    }

    fn flush(
        &mut self,
        name: &str,
        pending: Pending,
        outlet: &mut Option<Box<dyn Outlet + '_>>,
    ) -> Result<(), String> {
        let Pending { lines, messages, count, first_line } = pending;
        match outlet {
            _ if count == 0 => {}
            Some(outlet) => {
                outlet.send(&messages).map_err(|cause| {
                    format!("{cause}\n  note: {name} is not confirmed from line {first_line} on")
                })?;
                self.totals.accepted += count as u64;
            }
            None => {
                let batch =
                    Batch { media_type: "application/x-ndjson", body: lines, header_lines: 0, first_line };
                let receipt = self.send(&batch).map_err(|failure| explain(name, &batch, &failure))?;
                self.note(name, &batch, receipt);
            }
        }
        Ok(())
    }
}
