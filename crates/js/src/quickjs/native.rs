//! Rust functions that scripts call, and their way to the running hook's context.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::rc::Rc;

use eventlets_engine::HookContext;
use rquickjs::qjs;

use super::{Js, Thrown, Val};
use crate::convert::Converter;

/// What the functions on `ctx` work with.
pub(crate) struct Scope<'s, 'a> {
    pub converter: &'s Rc<Converter>,
    pub ctx: &'s mut HookContext<'a>,
    pub was_used: bool,
}

thread_local! {
    static SCOPE: Cell<Option<NonNull<()>>> = const { Cell::new(None) };
}

/// Puts the thread's scope back, also on a panic.
struct Restore(Option<NonNull<()>>);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        SCOPE.set(self.0);
    }
}

/// Lends `scope` to the natives that `script` calls.
#[inline]
pub(crate) fn enter<T>(scope: &mut Scope<'_, '_>, script: impl FnOnce() -> T) -> T {
    let _restore = Restore(SCOPE.replace(Some(NonNull::from(scope).cast())));
    script()
}

/// `None` outside a hook, and while the scope is already in use.
#[inline]
pub(crate) fn with_scope<T>(work: impl FnOnce(&mut Scope<'_, '_>) -> T) -> Option<T> {
    let taken = Restore(SCOPE.take());
    // SAFETY: the pointer is only set while `enter` holds the scope, and taking it makes this the
    // only borrow. `work` is generic over the lifetimes, so nothing can outlive the call.
    let scope: &mut Scope<'_, '_> = unsafe { taken.0?.cast().as_mut() };
    scope.was_used = true;
    Some(work(scope))
}

pub(crate) trait Native {
    const NAME: &'static CStr;

    /// Missing arguments are `undefined`.
    fn call(js: Js, first: &Val, second: &Val) -> Result<Val, Thrown>;
}

impl Js {
    /// Adds a native to an object under its name.
    pub fn install<N: Native>(self, object: &Val) -> Result<(), Thrown> {
        let generic = qjs::JSCFunctionEnum_JS_CFUNC_generic;
        // SAFETY: the context is live, and `trampoline` has the signature of a generic function.
        let raw = unsafe {
            qjs::JS_NewCFunction2(self.0.as_ptr(), Some(trampoline::<N>), N::NAME.as_ptr(), 2, generic, 0)
        };
        object.define(&self.atom(N::NAME.to_bytes())?, self.own(raw))
    }
}

unsafe extern "C" fn trampoline<N: Native>(
    context: *mut qjs::JSContext,
    _this: qjs::JSValue,
    _count: c_int,
    arguments: *mut qjs::JSValue,
) -> qjs::JSValue {
    // SAFETY: QuickJS passes its context, and pads the arguments to the declared length of two.
    let (js, arguments) = unsafe { (Js(NonNull::new_unchecked(context)), [*arguments, *arguments.add(1)]) };
    let [first, second] = arguments.map(|argument| ManuallyDrop::new(js.own(argument)));
    N::call(js, &first, &second).map_or(qjs::JS_EXCEPTION, Val::into_raw)
}
