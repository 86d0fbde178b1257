//! What a caller can have a node do. A cluster logs these, so they are stored types.

use eventlets_engine::{Answer, Command, CommandError, Question, Validity};
use eventlets_model::{KeyBuf, OwnedEvent};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Node;
use crate::{Host, Id, LetterCause, Notes, Receipt, Result};

#[derive(Clone, Serialize, Deserialize)]
pub enum Action {
    /// Creates an instance, or else updates it.
    Put {
        eventlet: String,
        key: KeyBuf,
        params: Option<OwnedEvent>,
        validity: Option<Box<Validity>>,
    },
    Command {
        eventlet: String,
        key: KeyBuf,
        command: Command,
    },
    Retry(Id),
    Discard(Id),
    Reply(Box<Question>, Answer),
    FindReceipt(ByteBuf),
    Note(Notes),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Done {
    Instance {
        obeyed: std::result::Result<(), CommandError>,
        is_new: bool,
        /// Afterwards, for a [`Portrait`](eventlets_engine::Portrait).
        record: Option<ByteBuf>,
        /// Why `onInstantiation` failed.
        failure: Option<String>,
    },
    /// `None` if there is no such letter. The error says why it is still one.
    Letter(Option<std::result::Result<(), String>>),
    Replied,
    Receipt(Option<Receipt>),
    /// How many instances obeyed.
    Swept(u64),
}

impl<H: Host> Node<H> {
    /// The node must not be sweeping.
    pub fn act(&mut self, action: Action) -> Result<Done> {
        let (eventlet, key, obeyed, is_new, failure) = match action {
            Action::Retry(id) => {
                return Ok(Done::Letter(self.letter(id)?.map(|letter| self.retry(id, letter)).transpose()?));
            }
            Action::Discard(id) => {
                return Ok(Done::Letter(self.letter(id)?.map(|_| self.discard(id).map(Ok)).transpose()?));
            }
            Action::Reply(question, answer) => return self.reply(*question, answer).map(|()| Done::Replied),
            Action::FindReceipt(key) => return self.receipt_of(&key).map(Done::Receipt),
            Action::Note(notes) => return self.note(notes).map(|()| Done::Replied),
            Action::Command { eventlet, key, command } => {
                let obeyed = self.command(&eventlet, key.clone(), command)?;
                (eventlet, key, obeyed, false, None)
            }
            Action::Put { eventlet, key, params, validity } => {
                let (letter, create) = (
                    self.next_letter(),
                    Command::Instantiate { params: params.clone(), validity: validity.clone() },
                );
                let (obeyed, is_new) = match self.command(&eventlet, key.clone(), create)? {
                    Err(CommandError::Exists) => {
                        (self.command(&eventlet, key.clone(), Command::Update { params, validity })?, false)
                    }
                    obeyed => (obeyed, true),
                };
                let failure = match self.letter(letter)?.map(|letter| letter.cause) {
                    Some(LetterCause::Hook(letter)) if obeyed == Err(CommandError::HookFailed) => {
                        Some(letter.error.to_string())
                    }
                    _ => None,
                };
                (eventlet, key, obeyed, is_new, failure)
            }
        };
        Ok(Done::Instance { obeyed, is_new, record: self.peek(&eventlet, key)?.map(Into::into), failure })
    }
}
