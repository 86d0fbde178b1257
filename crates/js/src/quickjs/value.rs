//! Owned JavaScript values.

use std::ffi::c_int;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use rquickjs::qjs;

/// An exception is pending in the context.
#[derive(Debug)]
pub(crate) struct Thrown;

/// The context of a live [`Vm`](super::Vm).
#[derive(Clone, Copy)]
pub(crate) struct Js(pub(super) NonNull<qjs::JSContext>);

/// Calls a QuickJS function with the context as its first argument.
macro_rules! ffi {
    ($js:expr, $function:ident $(, $argument:expr)*) => {
        // SAFETY: the context outlives every `Js` and `Val` and stays on its thread. Each caller
        // passes values of that context, and gives up those that the function consumes.
        unsafe { qjs::$function($js.0.as_ptr() $(, $argument)*) }
    };
}

/// Calls a QuickJS function that only reads or makes the bits of a value.
macro_rules! bits {
    ($function:ident, $value:expr) => {
        // SAFETY: the value is live, and the caller has checked its tag where that matters.
        unsafe { qjs::$function($value) }
    };
}

fn check(status: c_int) -> Result<bool, Thrown> {
    if status < 0 { Err(Thrown) } else { Ok(status != 0) }
}

impl Js {
    #[inline]
    pub(super) fn own(self, raw: qjs::JSValue) -> Val {
        Val { raw, js: self }
    }

    #[inline]
    fn checked(self, raw: qjs::JSValue) -> Result<Val, Thrown> {
        if bits!(JS_IsException, raw) { Err(Thrown) } else { Ok(self.own(raw)) }
    }

    pub fn adopt(self, value: &rquickjs::Value<'_>) -> Val {
        self.own(ffi!(self, JS_DupValue, value.as_raw()))
    }

    #[inline]
    pub fn undefined(self) -> Val {
        self.own(qjs::JS_UNDEFINED)
    }

    pub fn null(self) -> Val {
        self.own(qjs::JS_NULL)
    }

    #[inline]
    pub fn bool(self, flag: bool) -> Val {
        self.own(if flag { qjs::JS_TRUE } else { qjs::JS_FALSE })
    }

    #[inline]
    pub fn int(self, int: i32) -> Val {
        self.own(qjs::JS_MKVAL(qjs::JS_TAG_INT, int))
    }

    #[inline]
    pub fn float(self, float: f64) -> Val {
        self.own(qjs::__JS_NewFloat64(float))
    }

    /// Takes UTF-8, or what [`Val::with_bytes`] gave.
    #[inline]
    pub fn string(self, text: impl AsRef<[u8]>) -> Result<Val, Thrown> {
        let text = text.as_ref();
        self.checked(ffi!(self, JS_NewStringLen, text.as_ptr().cast(), text.len() as _))
    }

    pub fn date(self, millis: f64) -> Result<Val, Thrown> {
        self.checked(ffi!(self, JS_NewDate, millis))
    }

    #[inline]
    pub fn object(self) -> Result<Val, Thrown> {
        self.checked(ffi!(self, JS_NewObject))
    }

    #[inline]
    pub fn object_with_prototype(self, prototype: &Val) -> Result<Val, Thrown> {
        self.checked(ffi!(self, JS_NewObjectProto, prototype.raw))
    }

    pub fn array(self, items: impl Iterator<Item = Result<Val, Thrown>>) -> Result<Val, Thrown> {
        let array = self.checked(ffi!(self, JS_NewArray))?;
        for (index, item) in (0..).zip(items) {
            check(ffi!(self, JS_DefinePropertyValueUint32, array.raw, index, item?.into_raw(), DATA))?;
        }
        Ok(array)
    }

    #[inline]
    pub fn atom(self, name: impl AsRef<[u8]>) -> Result<Atom, Thrown> {
        let name = name.as_ref();
        // `JS_NewAtomLen` first looks the bytes up as Latin-1, which would confuse "é" with "Ã©".
        let raw = match name.is_ascii() {
            true => ffi!(self, JS_NewAtomLen, name.as_ptr().cast(), name.len() as _),
            false => ffi!(self, JS_ValueToAtom, self.string(name)?.raw),
        };
        if raw == 0 { Err(Thrown) } else { Ok(Atom { raw, js: self }) }
    }

    /// Throws an `Error`.
    pub fn throw(self, message: impl ToString) -> Thrown {
        let error = self.checked(ffi!(self, JS_NewError)).and_then(|error| {
            error.define(&self.atom("message")?, self.string(message.to_string())?)?;
            Ok(error)
        });
        error.map_or(Thrown, Val::throw)
    }

    pub fn catch(self, _: Thrown) -> Val {
        self.own(ffi!(self, JS_GetException))
    }

    /// Turns a pending exception into `None`.
    pub fn ok<T>(self, result: Result<T, Thrown>) -> Option<T> {
        result.map_err(|thrown| self.catch(thrown)).ok()
    }
}

const DATA: c_int = (qjs::JS_PROP_C_W_E | qjs::JS_PROP_THROW) as c_int;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Undefined,
    Null,
    Bool(bool),
    Int(i32),
    Float(f64),
    BigInt,
    String,
    Symbol,
    Object,
}

pub(crate) struct Val {
    raw: qjs::JSValue,
    js: Js,
}

impl Val {
    #[inline]
    pub(super) fn into_raw(self) -> qjs::JSValue {
        ManuallyDrop::new(self).raw
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        match bits!(JS_VALUE_GET_NORM_TAG, self.raw) {
            qjs::JS_TAG_INT => Kind::Int(bits!(JS_VALUE_GET_INT, self.raw)),
            qjs::JS_TAG_FLOAT64 => Kind::Float(bits!(JS_VALUE_GET_FLOAT64, self.raw)),
            qjs::JS_TAG_BOOL => Kind::Bool(bits!(JS_VALUE_GET_BOOL, self.raw)),
            qjs::JS_TAG_NULL => Kind::Null,
            qjs::JS_TAG_STRING | qjs::JS_TAG_STRING_ROPE => Kind::String,
            qjs::JS_TAG_BIG_INT | qjs::JS_TAG_SHORT_BIG_INT => Kind::BigInt,
            qjs::JS_TAG_SYMBOL => Kind::Symbol,
            qjs::JS_TAG_OBJECT => Kind::Object,
            _ => Kind::Undefined,
        }
    }

    pub fn is_nullish(&self) -> bool {
        matches!(self.kind(), Kind::Undefined | Kind::Null)
    }

    pub fn as_number(&self) -> Option<f64> {
        match self.kind() {
            Kind::Int(int) => Some(f64::from(int)),
            Kind::Float(float) => Some(float),
            _ => None,
        }
    }

    pub fn as_string(&self) -> Option<String> {
        (self.kind() == Kind::String).then(|| self.js.ok(self.to_text())).flatten()
    }

    /// Tells objects apart for as long as they live. 0 for other values.
    #[inline]
    pub fn address(&self) -> usize {
        if self.kind() == Kind::Object { bits!(JS_VALUE_GET_PTR, self.raw).addr() } else { 0 }
    }

    /// Which built-in kind of object this is.
    #[inline]
    pub fn class_id(&self) -> u32 {
        bits!(JS_GetClassID, self.raw)
    }

    pub fn is_array(&self) -> bool {
        bits!(JS_IsArray, self.raw)
    }

    pub fn is_function(&self) -> bool {
        ffi!(self.js, JS_IsFunction, self.raw)
    }

    pub fn is_pending_promise(&self) -> bool {
        ffi!(self.js, JS_PromiseState, self.raw) == qjs::JSPromiseStateEnum_JS_PROMISE_PENDING
    }

    /// Makes an `ArrayBuffer` immutable, and leaves any other value alone.
    pub fn lock_buffer(&self) {
        // SAFETY: the value is live, and QuickJS checks its class.
        unsafe { qjs::JS_SetImmutableArrayBuffer(self.raw, true) };
    }

    #[inline]
    pub fn is_extensible(&self) -> Result<bool, Thrown> {
        check(ffi!(self.js, JS_IsExtensible, self.raw))
    }

    /// Converts to a string, and lends its UTF-8, in which a lone surrogate is encoded like any character.
    #[inline]
    pub fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> Result<T, Thrown> {
        let mut len = 0;
        let text = ffi!(self.js, JS_ToCStringLen2, &raw mut len, self.raw, false);
        if text.is_null() {
            return Err(Thrown);
        }
        // SAFETY: QuickJS returned `len` bytes, which stay valid until they are freed below.
        let result = read(unsafe { std::slice::from_raw_parts(text.cast(), len as usize) });
        ffi!(self.js, JS_FreeCString, text);
        Ok(result)
    }

    #[inline]
    pub fn with_str<T>(&self, read: impl FnOnce(&str) -> T) -> Result<T, Thrown> {
        self.with_bytes(|bytes| match std::str::from_utf8(bytes) {
            Ok(text) => read(text),
            Err(_) => read(&String::from_utf8_lossy(bytes).replace("\u{fffd}\u{fffd}\u{fffd}", "\u{fffd}")),
        })
    }

    pub fn to_text(&self) -> Result<String, Thrown> {
        self.with_str(str::to_owned)
    }

    /// The length of an array or a string.
    #[inline]
    pub fn length(&self) -> Result<usize, Thrown> {
        let mut length = 0;
        check(ffi!(self.js, JS_GetLength, self.raw, &raw mut length))?;
        Ok(length as usize)
    }

    #[inline]
    pub fn get(&self, key: &Atom) -> Result<Val, Thrown> {
        self.js.checked(ffi!(self.js, JS_GetProperty, self.raw, key.raw))
    }

    pub fn named(&self, name: &str) -> Result<Val, Thrown> {
        self.get(&self.js.atom(name)?)
    }

    #[inline]
    pub fn item(&self, index: usize) -> Result<Val, Thrown> {
        self.js.checked(ffi!(self.js, JS_GetPropertyUint32, self.raw, index as u32))
    }

    pub fn items(&self) -> Result<Vec<Val>, Thrown> {
        (0..self.length()?).map(|index| self.item(index)).collect()
    }

    /// An own property's value, without running code. `None` for an accessor.
    #[inline]
    pub fn own_data(&self, key: &Atom) -> Result<Option<Val>, Thrown> {
        let mut descriptor = MaybeUninit::uninit();
        if !check(ffi!(self.js, JS_GetOwnProperty, descriptor.as_mut_ptr(), self.raw, key.raw))? {
            return Ok(None);
        }
        // SAFETY: QuickJS fills the descriptor, with values that we own, when it finds the property.
        let descriptor: qjs::JSPropertyDescriptor = unsafe { descriptor.assume_init() };
        drop((self.js.own(descriptor.getter), self.js.own(descriptor.setter)));
        let value = self.js.own(descriptor.value);
        Ok((descriptor.flags & qjs::JS_PROP_GETSET as c_int == 0).then_some(value))
    }

    /// Adds a field as a literal would: `__proto__` is a name like any other.
    #[inline]
    pub fn define(&self, key: &Atom, value: Val) -> Result<(), Thrown> {
        check(ffi!(self.js, JS_DefinePropertyValue, self.raw, key.raw, value.into_raw(), DATA)).map(drop)
    }

    #[inline]
    pub fn prototype(&self) -> Result<Val, Thrown> {
        self.js.checked(ffi!(self.js, JS_GetPrototype, self.raw))
    }

    /// Stands for the object's prototype and the names, order and flags of its own properties, for
    /// as long as another object keeps that shape alive. QuickJS has no function for this, so
    /// `Shape::is_readable` must hold for it to mean anything.
    #[inline]
    pub fn shape(&self) -> usize {
        if self.kind() != Kind::Object {
            return 0;
        }
        // SAFETY: a live `JSObject` is larger than four words, and the fourth is its shape.
        unsafe { qjs::JS_VALUE_GET_PTR(self.raw).cast::<usize>().add(3).read() }
    }

    /// Assigns, which is quicker than defining where the property is known to be plain data.
    #[inline]
    pub fn set(&self, key: &Atom, value: Val) -> Result<(), Thrown> {
        check(ffi!(self.js, JS_SetProperty, self.raw, key.raw, value.into_raw())).map(drop)
    }

    /// What `Object.keys` gives.
    #[inline]
    pub fn keys(&self) -> Result<Keys, Thrown> {
        self.keys_with(qjs::JS_GPN_STRING_MASK | qjs::JS_GPN_ENUM_ONLY)
    }

    /// Every own key, symbols and private names included.
    #[inline]
    pub fn all_keys(&self) -> Result<Keys, Thrown> {
        self.keys_with(qjs::JS_GPN_STRING_MASK | qjs::JS_GPN_SYMBOL_MASK | qjs::JS_GPN_PRIVATE_MASK)
    }

    #[inline]
    fn keys_with(&self, flags: u32) -> Result<Keys, Thrown> {
        let (mut table, mut len) = (std::ptr::null_mut(), 0);
        check(ffi!(self.js, JS_GetOwnPropertyNames, &raw mut table, &raw mut len, self.raw, flags as c_int))?;
        Ok(Keys { table, len, js: self.js })
    }

    #[inline]
    pub fn call<const N: usize>(&self, this: &Val, arguments: [&Val; N]) -> Result<Val, Thrown> {
        let mut arguments = arguments.map(|argument| argument.raw);
        self.js.checked(ffi!(self.js, JS_Call, self.raw, this.raw, N as c_int, arguments.as_mut_ptr()))
    }

    #[inline]
    pub fn apply<const N: usize>(&self, arguments: [&Val; N]) -> Result<Val, Thrown> {
        self.call(&self.js.undefined(), arguments)
    }

    #[inline]
    pub fn construct(&self) -> Result<Val, Thrown> {
        self.js.checked(ffi!(self.js, JS_CallConstructor, self.raw, 0, std::ptr::null_mut()))
    }

    pub fn throw(self) -> Thrown {
        let js = self.js;
        ffi!(js, JS_Throw, self.into_raw());
        Thrown
    }
}

impl Clone for Val {
    #[inline]
    fn clone(&self) -> Self {
        self.js.own(ffi!(self.js, JS_DupValue, self.raw))
    }
}

impl Drop for Val {
    #[inline]
    fn drop(&mut self) {
        if bits!(JS_VALUE_HAS_REF_COUNT, self.raw) {
            ffi!(self.js, JS_FreeValue, self.raw);
        }
    }
}

/// A property key.
pub(crate) struct Atom {
    raw: qjs::JSAtom,
    js: Js,
}

impl Atom {
    /// Tells keys apart for as long as they live.
    #[inline]
    pub fn id(&self) -> u32 {
        self.raw
    }

    /// A string, or a symbol.
    #[inline]
    pub fn to_value(&self) -> Result<Val, Thrown> {
        self.js.checked(ffi!(self.js, JS_AtomToValue, self.raw))
    }

    /// The name, or a symbol's description.
    pub fn to_text(&self) -> Result<String, Thrown> {
        self.js.checked(ffi!(self.js, JS_AtomToString, self.raw))?.to_text()
    }
}

impl Clone for Atom {
    fn clone(&self) -> Self {
        Self { raw: ffi!(self.js, JS_DupAtom, self.raw), js: self.js }
    }
}

impl Drop for Atom {
    #[inline]
    fn drop(&mut self) {
        ffi!(self.js, JS_FreeAtom, self.raw);
    }
}

pub(crate) struct Keys {
    table: *mut qjs::JSPropertyEnum,
    len: u32,
    js: Js,
}

impl Keys {
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn to_vec(&self) -> Vec<Atom> {
        let mut keys = Vec::new();
        let Ok(()) = self.try_for_each(0, |key| {
            keys.push(key.clone());
            Ok::<_, std::convert::Infallible>(())
        });
        keys
    }

    /// Lends each key from the one at `start` on.
    #[inline]
    pub fn try_for_each<E>(
        &self,
        start: usize,
        mut visit: impl FnMut(&Atom) -> Result<(), E>,
    ) -> Result<(), E> {
        (start..self.len()).try_for_each(|index| {
            // SAFETY: the table has `len` entries, and owns their atoms until it is dropped.
            visit(&ManuallyDrop::new(Atom { raw: unsafe { (*self.table.add(index)).atom }, js: self.js }))
        })
    }
}

impl Drop for Keys {
    #[inline]
    fn drop(&mut self) {
        ffi!(self.js, JS_FreePropertyEnum, self.table, self.len);
    }
}
