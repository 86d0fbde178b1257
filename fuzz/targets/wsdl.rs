//! A WSDL document, and a call by it.

use crate::support::seeds::{self, Seeds};
pub use crate::support::services::describe_and_call as run;

pub fn seeds() -> Seeds {
    [seeds::examples(".wsdl"), vec![seeds::file("fuzz/seeds/porting.wsdl")]].concat()
}
