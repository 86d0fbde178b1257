//! `tail`: server-sent events, resumed where they broke off.

use std::io::{self, BufRead, BufReader};
use std::time::Duration;

use crate::args::TailArgs;
use crate::request::Request;
use crate::server::{Failure, Server};
use crate::{Stop, terminal};

/// The server keeps a quiet stream alive, so a longer silence is a dead connection.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Default, PartialEq)]
struct Message {
    id: Option<String>,
    is_error: bool,
    data: String,
}

pub(crate) fn tail(args: &TailArgs) -> Result<(), Stop> {
    let server = Server::new(&args.remote)?;
    let request = Request::get(&["stream"])
        .query("filter", args.selection.filter.as_ref())
        .query("kind", args.selection.kind.as_ref())
        .query("delivery", args.delivery.as_ref())
        .header("accept", Some("text/event-stream"))
        .longest_silence(LONGEST_SILENCE);
    let (mut last_id, mut was_reached, mut failures) = (None, false, 0);
    loop {
        let failure = match server.open(&request.clone().header("last-event-id", last_id.as_ref())) {
            Err(failure) => failure,
            Ok(body) if body.mime_type() != Some("text/event-stream") => {
                return Err("the answer is not a stream of events from an Eventlets server"
                    .to_owned()
                    .into());
            }
            Ok(body) => {
                if failures > 0 {
                    terminal::say("connected again");
                }
                (was_reached, failures) = (true, 0);
                follow(&server, BufReader::new(body.into_reader()), &mut last_id)?
            }
        };
        if !failure.may_pass(was_reached) {
            return Err(failure.into());
        }
        if failures == 0 {
            terminal::warning(format_args!("{}; trying again", failure.message));
        }
        failure.back_off(failures);
        failures = failures.saturating_add(1);
    }
}

/// Prints events until the stream ends, and returns why it did.
fn follow(server: &Server, mut stream: impl BufRead, last_id: &mut Option<String>) -> Result<Failure, Stop> {
    loop {
        let Message { id, is_error, data } = match next_message(&mut stream) {
            Ok(Some(message)) => message,
            Ok(None) => return Ok(server.lost("it ended the stream")),
            Err(error) => return Ok(server.lost(error)),
        };
        if is_error {
            return Ok(
                Failure::of_problem(data.as_bytes()).ok_or_else(|| format!("the stream failed: {data}"))?
            );
        }
        if !data.is_empty() {
            terminal::print((data + "\n").as_bytes())?;
        }
        if id.is_some() {
            *last_id = id;
        }
    }
}

/// A message that is cut short counts for nothing, its id included, so it comes again.
fn next_message(stream: &mut impl BufRead) -> io::Result<Option<Message>> {
    let (mut message, mut bytes) = (Message::default(), Vec::new());
    loop {
        bytes.clear();
        stream.read_until(b'\n', &mut bytes)?;
        let Some(line) = bytes.strip_suffix(b"\n") else { return Ok(None) };
        let line = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line));
        if line.is_empty() {
            return Ok(Some(message));
        }
        let (field, value) = line.split_once(':').unwrap_or((&line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "id" if !value.is_empty() => message.id = Some(value.to_owned()),
            "event" => message.is_error = value == "error",
            // The data is JSON, which needs no line break between its lines.
            "data" => message.data += value,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_messages_count() {
        let mut stream = &b": hello\r\nid: 1\r\ndata: {\r\ndata:}\r\n\r\nid: 2\n\nid: 3\ndata: {}\n"[..];
        let message =
            |id: &str, data: &str| Message { id: Some(id.into()), is_error: false, data: data.into() };
        assert_eq!(next_message(&mut stream).unwrap(), Some(message("1", "{}")));
        assert_eq!(next_message(&mut stream).unwrap(), Some(message("2", "")));
        assert_eq!(next_message(&mut stream).unwrap(), None);
    }
}
