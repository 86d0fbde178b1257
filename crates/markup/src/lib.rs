//! XML that is not an event: models, service descriptions, SOAP and feeds.

pub mod bpmn;
pub mod duration;
pub mod soap;
pub mod xml;
