//! `eventlets keys`: the key authority of private streams.

use std::path::PathBuf;

use eventlets_private::{Authority, MAX_EPOCHS, PAILLIER_LEAKS, Role, Subscriber};

use super::Stop;
use super::terminal::{self, count};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum As {
    Publisher,
    Subscriber,
}

#[derive(clap::Subcommand)]
pub(super) enum KeysCommand {
    /// Make an authority in a new folder, for the routes and policies of a TOML file
    Init { authority: PathBuf, channel: PathBuf },
    /// Add a member, and write its folder of keys
    Enrol {
        authority: PathBuf,
        role: As,
        name: String,
        /// Such as role=doctor ward=3
        #[arg(value_name = "ATTRIBUTE=VALUE")]
        attributes: Vec<String>,
        /// The member's folder [default: its name]
        #[arg(long, value_name = "FOLDER")]
        out: Option<PathBuf>,
    },
    /// List the members, and the policies that admit each, as JSON Lines
    List { authority: PathBuf },
    /// Start an epoch with new keys, by what the authority's channel.toml says now
    Rotate {
        authority: PathBuf,
        /// How many epochs subscribers hold, with the new one [default: 3, or those of the last week]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=i64::from(MAX_EPOCHS)))]
        keep: Option<u8>,
    },
    /// Remove a member, and start an epoch without it
    Revoke { authority: PathBuf, name: String },
    /// From a subscriber's keys, make those of one instance, with no contact to the authority
    Delegate {
        keys: PathBuf,
        /// The instance's key, such as a patient's id
        #[arg(allow_hyphen_values = true)]
        instance: String,
        #[arg(long, value_name = "FOLDER")]
        out: PathBuf,
    },
}

fn announce(authority: &Authority) {
    if authority.is_blinded() {
        terminal::warning(PAILLIER_LEAKS);
    }
    let (epoch, members) = (authority.epoch(), authority.members().len() as u64);
    terminal::say(match members {
        0 => format!("epoch {epoch} has begun"),
        _ => format!(
            "epoch {epoch} has begun. {} has {}: copy each over the file `grant` in its member's folder, the subscribers' first. \
             A publisher seals with the old keys until then",
            authority.grants().display(),
            count(members, "new grant")
        ),
    });
    if authority.oldest_epoch() > 1 {
        terminal::say(format!(
            "what is sealed with a grant from before epoch {} will reach nobody",
            authority.oldest_epoch()
        ));
    }
}

pub(super) fn keys(command: KeysCommand) -> Result<(), Stop> {
    match command {
        KeysCommand::Init { authority, channel } => announce(&Authority::create(&authority, &channel)?),
        KeysCommand::Enrol { authority, role, name, attributes, out } => {
            let role = if matches!(role, As::Publisher) { Role::Publisher } else { Role::Subscriber };
            let (mut authority, out) =
                (Authority::open(&authority)?, out.unwrap_or_else(|| name.clone().into()));
            authority.enrol(&name, role, &attributes, &out)?;
            match authority.policies_of(&authority.members()[&name]).join(", ") {
                none if none.is_empty() => {
                    terminal::warning(format!("no policy admits {name}, so {} has no key", out.display()))
                }
                policies => {
                    terminal::say(format!("{} has the keys of {name}, for {policies}", out.display()))
                }
            }
        }
        KeysCommand::List { authority } => {
            let authority = Authority::open(&authority)?;
            for (name, member) in authority.members() {
                let attributes: serde_json::Value = member.attributes.parse().unwrap_or_default();
                let line = serde_json::json!({ "name": name, "role": member.role.to_string(), "attributes": attributes, "policies": authority.policies_of(member) });
                terminal::print(format!("{line}\n").as_bytes())?;
            }
            terminal::say(format!(
                "{} in epoch {}",
                count(authority.members().len() as u64, "member"),
                authority.epoch()
            ));
        }
        KeysCommand::Rotate { authority, keep } => {
            Authority::open(&authority).and_then(|mut it| it.rotate(keep).map(|()| announce(&it)))?
        }
        KeysCommand::Revoke { authority, name } => {
            Authority::open(&authority).and_then(|mut it| it.revoke(&name).map(|()| announce(&it)))?
        }
        KeysCommand::Delegate { keys, instance, out } => {
            Subscriber::open(&keys)?.delegate(&instance, &out)?;
            terminal::say(format!("{} has the keys of that instance, until the next epoch", out.display()));
        }
    }
    Ok(())
}
