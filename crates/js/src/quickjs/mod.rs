//! All the `unsafe` code: a thin layer over QuickJS's C interface.
//!
//! `rquickjs` makes the runtime and loads modules. Its values borrow from a locked context, so they
//! can neither be kept as an instance's state nor be used without counting references to the
//! context on each hook. [`Val`] can, on one condition that this crate upholds by the order of
//! fields: every `Val` and [`Atom`] is dropped before its [`Vm`].
#![allow(unsafe_code)]

mod heap;
mod native;
mod value;
mod vm;

pub(crate) use native::{Native, Scope, enter, with_scope};
pub(crate) use value::{Atom, Js, Kind, Thrown, Val};
pub use vm::use_utc;
pub(crate) use vm::{Stop, Vm};
