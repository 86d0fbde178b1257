//! E-mail through an SMTP relay.

use crate::environment::Environment;
use crate::settings::Relay;

pub struct Letter<'a> {
    pub to: &'a str,
    pub subject: &'a str,
    /// The same in each attempt.
    pub id: &'a str,
    pub text: &'a str,
}

/// One plain address. With `%` or `!`, a relay might pass a letter on to another domain.
pub fn check_mailbox(address: &str) -> Result<(), &'static str> {
    let is_made_of = |text: &str, others: &str| {
        text.split('.').all(|part| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        })
    };
    let is_plain = address.split_once('@').is_some_and(|(name, domain)| {
        name.len() <= 64 && address.len() <= 254 && is_made_of(name, "+-_'=*") && is_made_of(domain, "-")
    });
    is_plain.then_some(()).ok_or("is not one plain e-mail address, like ops@example.com")
}

#[cfg(not(feature = "mail"))]
pub(crate) enum Mailer {}

#[cfg(not(feature = "mail"))]
impl Mailer {
    pub fn new(_: &Relay, _: &Environment<'_>) -> Result<Self, String> {
        Err("this binary was built without the Cargo feature `mail`".to_owned())
    }

    pub fn send(&self, _: &Letter<'_>) -> Result<(), String> {
        match *self {}
    }
}

#[cfg(feature = "mail")]
pub(crate) struct Mailer {
    transport: lettre::SmtpTransport,
    from: lettre::message::Mailbox,
}

#[cfg(feature = "mail")]
impl Mailer {
    pub fn new(relay: &Relay, environment: &Environment<'_>) -> Result<Self, String> {
        use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};

        use crate::settings::Encryption;

        let mut parameters = TlsParameters::builder(relay.host.clone());
        if let Some(file) = &relay.ca_file {
            parameters = parameters.certificate_store(CertificateStore::None);
            for der in crate::environment::certificates(&environment.folder.join(file))? {
                parameters = parameters.add_root_certificate(
                    Certificate::from_der(der.to_vec()).map_err(|error| error.to_string())?,
                );
            }
        }
        let parameters = parameters.build_rustls().map_err(|error| error.to_string())?;
        let tls = match relay.encryption {
            Encryption::StartTls => Tls::Required(parameters),
            Encryption::Tls => Tls::Wrapper(parameters),
            Encryption::None => Tls::None,
        };
        let mut transport = lettre::SmtpTransport::builder_dangerous(&relay.host)
            .port(relay.port)
            .tls(tls)
            .timeout(Some(relay.timeout));
        if let Some((user, variable)) = &relay.login {
            transport = transport.credentials((user, environment.secret(variable)?).into());
        }
        let from =
            relay.from.parse().map_err(|_| "`from` is not an address like Eventlets <events@example.com>")?;
        Ok(Self { transport: transport.build(), from })
    }

    pub fn send(&self, Letter { to, subject, id, text }: &Letter<'_>) -> Result<(), String> {
        use lettre::Transport;
        use lettre::message::header::{ContentType, HeaderName, HeaderValue, MIME_VERSION_1_0};

        // A reader would decode what looks like an encoded word.
        let subject: String = subject
            .replace("=?", "= ?")
            .chars()
            .take(200)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let automatic =
            HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".to_owned());
        let message = lettre::Message::builder()
            .from(self.from.clone())
            .to(to.parse().map_err(|_| "the address is not valid")?)
            .subject(subject)
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .raw_header(automatic)
            .header(MIME_VERSION_1_0)
            .header(ContentType::TEXT_PLAIN)
            .body((*text).to_owned())
            .map_err(|error| error.to_string())?;
        self.transport.send(&message).map(drop).map_err(|error| format!("the mail server: {error}"))
    }
}
