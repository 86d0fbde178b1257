//! The Rust side of `ctx`.

use std::rc::Rc;

use eventlets_engine::{HookContext, Refusal};
use eventlets_model::{Millis, Value};

use crate::convert::Converter;
use crate::declaration::{duration, validity};
use crate::publish::{write_attributes, write_request};
use crate::quickjs::{Js, Kind, Native, Thrown, Val, with_scope};

/// Defines each function, and [`natives`], which makes the object that holds them all.
macro_rules! natives {
    ($($type:ident $name:literal |$js:pat_param, $first:pat_param, $second:pat_param| $body:expr;)*) => {
        $(
            struct $type;

            impl Native for $type {
                const NAME: &'static std::ffi::CStr = $name;

                fn call($js: Js, $first: &Val, $second: &Val) -> Result<Val, Thrown> {
                    $body
                }
            }
        )*

        pub(crate) fn natives(js: Js) -> Result<Val, Thrown> {
            let object = js.object()?;
            $(js.install::<$type>(&object)?;)*
            Ok(object)
        }
    };
}

natives! {
    Key c"key" |js, _, _| read(js, |converter, ctx| converter.key(ctx.key(), false));
    KeyText c"keyText" |js, _, _| read(js, |converter, ctx| converter.key(ctx.key(), true));
    Params c"params" |js, _, _| read(js, |converter, ctx| ctx.params().map_or_else(|| js.object(), |p| converter.object(p)));
    Raw c"raw" |js, _, _| read(js, |_, ctx| ctx.event().map_or(Ok(js.undefined()), |event| js.string(event.raw())));
    Now c"now" |js, _, _| Ok(instant(js, with_scope(|scope| scope.ctx.now()).or(Some(0))));
    EventTime c"eventTime" |js, _, _| read(js, |_, ctx| Ok(instant(js, ctx.event_time())));
    Random c"random" |js, _, _| Ok(js.float(with_scope(|scope| scope.ctx.random()).unwrap_or(0.5)));
    Log c"log" |js, line, _| line.with_str(|line| with_scope(|scope| scope.ctx.log(line))).map(|_| js.undefined());
    Publish c"publish" |js, event_type, attributes| publish(js, event_type, attributes);
    Lookup c"lookup" |js, table, key| lookup(js, table, key);
    Call c"call" |js, service, request| call(js, service, request);
    SetTimer c"setTimer" |js, name, delay| set_timer(js, name, delay);
    CancelTimer c"cancelTimer" |js, name, _| timer_name(js, name).and_then(|name| act(js, |ctx| ctx.cancel_timer(&name)));
    SetValidity c"setValidity" |js, validity, _| set_validity(js, validity);
    Complete c"complete" |js, _, _| change(js, |ctx| ctx.complete());
    Pause c"pause" |js, _, _| change(js, |ctx| ctx.pause());
    Renew c"renew" |js, _, _| act(js, |ctx| ctx.renew());
    IsBuiltIn c"isBuiltIn" |js, object, sample| Ok(js.bool(object.class_id() == sample.class_id()));
    LockBuffer c"lockBuffer" |js, object, _| { object.lock_buffer(); Ok(js.undefined()) };
}

/// `work` must run none of the user's code, which could not use `ctx` meanwhile.
#[inline]
fn read<T>(
    js: Js,
    work: impl FnOnce(&Rc<Converter>, &mut HookContext<'_>) -> Result<T, Thrown>,
) -> Result<T, Thrown> {
    with_scope(|scope| work(scope.converter, scope.ctx))
        .unwrap_or_else(|| Err(js.throw("ctx works only within a hook")))
}

#[inline]
fn act(js: Js, action: impl FnOnce(&mut HookContext<'_>) -> Result<(), Refusal>) -> Result<Val, Thrown> {
    read(js, |_, ctx| action(ctx).map(|()| js.undefined()).map_err(|refusal| js.throw(refusal)))
}

fn change(js: Js, action: impl FnOnce(&mut HookContext<'_>)) -> Result<Val, Thrown> {
    read(js, |_, ctx| {
        action(ctx);
        Ok(js.undefined())
    })
}

fn converter(js: Js) -> Result<Rc<Converter>, Thrown> {
    read(js, |converter, _| Ok(converter.clone()))
}

fn instant(js: Js, time: Option<Millis>) -> Val {
    time.map_or(js.undefined(), |time| js.float(time as f64))
}

fn publish(js: Js, event_type: &Val, value: &Val) -> Result<Val, Thrown> {
    if event_type.kind() != Kind::String {
        return Err(js.throw("publish takes the event's type as text, then its attributes"));
    }
    let converter = converter(js)?;
    let mut attributes = converter.spare_attributes.take();
    attributes.clear();
    write_attributes(&converter, value, &mut attributes)?;
    let result = event_type.with_str(|event_type| act(js, |ctx| ctx.publish(event_type, &attributes)));
    converter.spare_attributes.set(attributes);
    result?
}

fn lookup(js: Js, table: &Val, key: &Val) -> Result<Val, Thrown> {
    let table =
        table.as_string().ok_or_else(|| js.throw("lookup takes the table's name as text, then a key"))?;
    let text;
    let key = match key.kind() {
        Kind::Undefined | Kind::Null => Value::Null,
        Kind::Int(int) => Value::Int(int.into()),
        Kind::Float(float) => Value::Float(float),
        Kind::Bool(_) | Kind::BigInt | Kind::String => {
            text = key.to_text()?;
            Value::Text(&text)
        }
        Kind::Symbol | Kind::Object => return Err(js.throw("a table's key is text or a number")),
    };
    read(js, |converter, ctx| {
        let row = ctx.lookup(&table, key).map_err(|refusal| js.throw(refusal))?;
        row.map_or(Ok(js.undefined()), |row| converter.object(row))
    })
}

/// The reply in an array, or `undefined` if the hook has to wait for it.
fn call(js: Js, service: &Val, request: &Val) -> Result<Val, Thrown> {
    let service = match service.as_string() {
        Some(name) => name,
        None => Some(write_request(&*converter(js)?, service)?).filter(|json| json.starts_with('{')).ok_or_else(|| {
            js.throw("call takes the service's name as text, or a binding like { category: \"Porting\" }, then a request")
        })?,
    };
    let request = write_request(&*converter(js)?, request)?;
    read(js, |converter, ctx| match ctx.call(&service, request).map_err(|refusal| js.throw(refusal))? {
        Some(reply) => js.array([converter.value(reply)].into_iter()),
        None => Ok(js.undefined()),
    })
}

fn timer_name(js: Js, name: &Val) -> Result<String, Thrown> {
    match name.kind() {
        Kind::String | Kind::Int(_) | Kind::Float(_) | Kind::BigInt => name.to_text(),
        _ => Err(js.throw("the name of a timer must be text")),
    }
}

fn set_timer(js: Js, name: &Val, delay: &Val) -> Result<Val, Thrown> {
    let name = timer_name(js, name)?;
    let delay = duration(delay).map_err(|message| js.throw(format!("setTimer: {message}")))?;
    act(js, |ctx| ctx.set_timer(&name, delay))
}

fn set_validity(js: Js, value: &Val) -> Result<Val, Thrown> {
    let validity =
        validity(&*converter(js)?, value, false).map_err(|mistake| mistake.throw(js, "setValidity"))?;
    change(js, |ctx| ctx.set_validity(validity))
}
