use eventlets_engine as engine;
use eventlets_model::Diagnostic;
use eventlets_model::time::{parse_duration, parse_instant};

use super::given::Given;

/// When an instance expires: by whichever part comes first. The default never does.
///
/// ```
/// # use eventlets::Validity;
/// let validity = Validity::default().timeout("2m").until("type = 'Delivered'");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Validity {
    timeout: Option<Given>,
    rate: Option<Given>,
    at: Option<Given>,
    pub(super) until: Option<Given>,
}

impl Validity {
    /// After no event for a duration such as `"500ms"`, `"90s"`, `"2m"`, `"1h30m"` or `"7d"`.
    #[track_caller]
    pub fn timeout(self, duration: impl Into<String>) -> Self {
        Self { timeout: Some(Given::new(duration)), ..self }
    }

    /// When fewer events came than a rate such as `"10/1m"`.
    #[track_caller]
    pub fn rate(self, rate: impl Into<String>) -> Self {
        Self { rate: Some(Given::new(rate)), ..self }
    }

    /// At an instant such as `"2026-01-31T12:00:00Z"`.
    #[track_caller]
    pub fn at(self, instant: impl Into<String>) -> Self {
        Self { at: Some(Given::new(instant)), ..self }
    }

    /// On an event of the instance's key that matches a filter. In a [`Spec`](crate::Spec), it may also be `pattern [...]`.
    #[track_caller]
    pub fn until(self, filter: impl Into<String>) -> Self {
        Self { until: Some(Given::new(filter)), ..self }
    }

    pub(super) fn compile(&self) -> Result<engine::Validity, Diagnostic> {
        let timeout = |text: &str| {
            parse_duration(text).map_err(|e| e.to_string()).and_then(engine::Validity::checked_timeout)
        };
        let at = |text: &str| {
            parse_instant(text, None).map_err(|error| format!("{text:?} is not an instant: {error}"))
        };
        Ok(engine::Validity {
            timeout: self.timeout.as_ref().map(|given| given.read(timeout)).transpose()?,
            rate: self.rate.as_ref().map(|given| given.read(str::parse)).transpose()?,
            at: self.at.as_ref().map(|given| given.read(at)).transpose()?,
            until: self.until.as_ref().map(Given::filter).transpose()?,
        })
    }
}
