//! What is kept for a paused instance or an absent subscriber.

use std::str::FromStr;

use eventlets_model::time::is_time_name;
use eventlets_model::{Event, Field, excerpt};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delivery {
    /// Every event.
    #[default]
    Full,
    /// Only the latest.
    Recent,
    /// Those that differ from the one before in more than their time.
    Change,
    /// None.
    No,
}

impl Delivery {
    /// The name that scripts use, such as `"recent"`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Recent => "recent",
            Self::Change => "change",
            Self::No => "no",
        }
    }
}

impl FromStr for Delivery {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut all = [Self::Full, Self::Recent, Self::Change, Self::No].into_iter();
        all.find(|policy| policy.as_str().eq_ignore_ascii_case(text)).ok_or_else(|| {
            format!("{:?} is not a delivery policy: full, recent, change or no", excerpt(text))
        })
    }
}

/// Whether two events say the same but for their time, in `time_fields` or under a usual name.
pub fn is_unchanged(before: Event<'_>, after: Event<'_>, time_fields: &[String]) -> bool {
    let is_time =
        |name: &str| is_time_name(name) || time_fields.iter().any(|time| time.eq_ignore_ascii_case(name));
    let values = |event: Event<'_>| {
        // Every CloudEvent has an `id` of its own.
        let is_cloud_event = event.get("specversion").is_some();
        let counts = |field: &Field<'_>| !(is_time(field.name()) || is_cloud_event && field.name() == "id");
        let fields = event.fields().iter().filter(counts);
        let mut values: Vec<_> =
            fields.map(|field| (field.name().to_owned(), field.value().to_string())).collect();
        values.sort();
        values
    };
    values(before) == values(after)
}
