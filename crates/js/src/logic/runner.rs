//! Calls a class's hooks on an instance's object, and converts between that and packed state.

use std::rc::Rc;

use eventlets_engine::{Failure, Hook, HookContext, StateOutline};
use eventlets_model::Diagnostic;

use crate::layout::Layout;
use crate::quickjs::{Scope, Stop, Thrown, Val, enter};
use crate::realm::Realm;
use crate::state::{Checked, Form, Packer, Unstorable, open, refill, store, unpack};

pub(crate) const HOOKS: [&str; 6] =
    ["onInstantiation", "onEvent", "onTimer", "onExpiration", "onRemove", "onRow"];

/// An event's object, and the layout to give it back to.
type Lent = (Val, Rc<Layout>);

pub(super) struct Runner {
    pub packer: Packer,
    /// In the order of [`HOOKS`].
    hooks: Vec<Option<Val>>,
    prototype: Val,
    ctx: Val,
    spare: Option<(Val, Rc<Form>)>,
    // Dropped last: the values above belong to it.
    realm: Realm,
}

impl Runner {
    pub fn new(realm: Realm) -> Result<Self, Diagnostic> {
        let read = || {
            let prototype = realm.class.named("prototype")?;
            let hooks =
                HOOKS.iter().map(|name| Ok(Some(prototype.named(name)?).filter(|hook| !hook.is_nullish())));
            Ok((hooks.collect::<Result<_, Thrown>>()?, prototype, realm.converter.helpers.named("ctx")?))
        };
        let (hooks, prototype, ctx) = read().map_err(|thrown| *realm.explain_thrown(thrown, ""))?;
        let mut runner = Self { packer: Packer::default(), hooks, prototype, ctx, spare: None, realm };
        // Only a constructed instance shows the packer the class's private methods, which a restored one needs.
        let sample = construct_sample(&runner.realm, false)?;
        runner.pack(&sample, Hook::Instantiation).map_err(|failure| *failure)?;
        Ok(runner)
    }

    pub fn used_bytes(&self) -> usize {
        self.realm.vm.used_bytes()
    }

    #[inline]
    pub fn has(&self, hook: Hook<'_>) -> bool {
        self.function(hook).is_some()
    }

    #[inline]
    fn function(&self, hook: Hook<'_>) -> Option<&Val> {
        let index = match hook {
            Hook::Instantiation => 0,
            Hook::Event(_) => 1,
            Hook::Timer(_) => 2,
            Hook::Expiration(_) => 3,
            Hook::Remove(_) => 4,
            Hook::Row(_) => 5,
            Hook::Until(_) => return None,
        };
        self.hooks[index].as_ref()
    }

    /// Runs the user's code with `ctx` in scope, and says whether it used that.
    #[inline(always)]
    fn guarded(
        &self,
        member: &str,
        ctx: &mut HookContext<'_>,
        is_timed: bool,
        script: impl FnOnce() -> Result<Val, Thrown>,
    ) -> Result<bool, Failure> {
        let Realm { vm, converter, budget, .. } = &self.realm;
        let mut scope = Scope { converter, ctx, was_used: false };
        let result = enter(&mut scope, || vm.run(budget.memory_bytes, is_timed, script));
        let result = match result {
            Ok(()) if !scope.was_used || !scope.ctx.is_waiting() => Ok(()),
            result => Err(self.explain_stop(result.err(), member, scope.ctx)),
        };
        result.and(self.realm.check_sharing()).map(|()| scope.was_used)
    }

    #[cold]
    fn explain_stop(&self, stop: Option<Stop>, member: &str, ctx: &mut HookContext<'_>) -> Failure {
        if matches!(stop, Some(Stop::OutOfTime(_) | Stop::OutOfMemory(_))) {
            ctx.stop_waiting();
        }
        match stop.filter(|_| !ctx.is_waiting()) {
            Some(stop) => self.realm.explain(stop, member),
            None => Diagnostic::new("it waits for a reply").into(),
        }
    }

    /// Appends packed bytes in their stored form.
    pub fn store(&self, packed: &[u8], out: &mut Vec<u8>) -> Result<(), Failure> {
        store(packed, &self.packer.names, out)
            .ok_or_else(|| Diagnostic::new("the packed state is damaged").into())
    }

    /// See `upgrade.js`.
    pub fn upgrade(
        &mut self,
        state: &[u8],
        [from, to]: [&StateOutline; 2],
        migrates: bool,
        ctx: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let (Realm { converter, class, .. }, js) = (&self.realm, self.realm.vm.js);
        let explain = |thrown| self.realm.explain_thrown(thrown, "");
        let plain = |stored: &[u8]| {
            let packed = open(stored)
                .ok_or_else(|| Diagnostic::new("its state is damaged, or that of an eventlet in another language, or of one with queries or a pattern as `until` (then declare `static queries = {}`)"))?;
            let object = converter.prototype_of(crate::convert::Builtin::Object);
            unpack(converter, &Default::default(), object, packed).map_err(explain)
        };
        let names = |outline: &StateOutline| {
            js.array(outline.fields.iter().map(|name| js.string(name))).map_err(explain)
        };
        let (old, old_initial, old_names, new_names) =
            (plain(state)?, plain(&from.initial)?, names(from)?, names(to)?);
        let is_new_migration = js.bool(migrates && to.migration.is_some() && to.migration != from.migration);
        let mut result = js.undefined();
        self.guarded("migrate", ctx, true, || {
            let upgrade = converter.helpers.named("upgrade")?;
            result = upgrade.apply([
                &class.construct()?,
                &old,
                &old_initial,
                &old_names,
                &new_names,
                &is_new_migration,
                &js.bool(!migrates),
                &self.ctx,
            ])?;
            Ok(js.undefined())
        })?;
        if let Some(refusal) = result.as_string() {
            return Err(Diagnostic::new(refusal).into());
        }
        self.pack(&result, Hook::Instantiation)?;
        let mut stored = Vec::new();
        self.store(&self.packer.bytes, &mut stored).map(|()| stored)
    }

    /// Also says whether every instance would come out the same.
    pub fn construct(&self, ctx: &mut HookContext<'_>) -> Result<(Val, bool), Failure> {
        let js = self.realm.vm.js;
        let mut object = js.undefined();
        let used_context = self.guarded("constructor", ctx, true, || {
            object = self.realm.class.construct()?;
            Ok(js.undefined())
        })?;
        Ok((object, !used_context))
    }

    #[inline]
    pub fn run(
        &self,
        object: &Val,
        hook: Hook<'_>,
        ctx: &mut HookContext<'_>,
        is_timed: bool,
    ) -> Result<Option<Lent>, Failure> {
        let Some(function) = self.function(hook) else { return Ok(None) };
        let text = |text: &str| self.realm.vm.js.string(text).map(|text| (text, None));
        let subject = match hook {
            Hook::Instantiation => {
                return self
                    .guarded(hook.name(), ctx, is_timed, || function.call(object, [&self.ctx]))
                    .map(|_| None);
            }
            Hook::Event(event) | Hook::Row(event) | Hook::Until(event) => {
                self.realm.converter.event(event.fields())
            }
            Hook::Timer(name) => text(name),
            Hook::Expiration(reason) => text(reason.as_str()),
            Hook::Remove(reason) => text(reason.as_str()),
        };
        let (subject, layout) = subject.map_err(|thrown| self.realm.explain_thrown(thrown, hook.name()))?;
        self.guarded(hook.name(), ctx, is_timed, || function.call(object, [&subject, &self.ctx]))?;
        Ok(layout.map(|layout| (subject, layout)))
    }

    /// Takes back the objects of a state and an event that nothing refers to any more. Filling them
    /// again for the next hook takes a fraction of the time of making new ones.
    #[inline]
    pub fn recycle(&mut self, object: Val, event: Option<Lent>, was_packed: bool) {
        if let Some((event, layout)) = event {
            layout.take_back(event);
        }
        let (names, js) = (&mut self.packer.names, self.realm.vm.js);
        match names.form_of(&object) {
            Some(form) if form.shape.can_refill(&object) => self.spare = Some((object, form)),
            None if was_packed => _ = js.ok(names.learn_form(js, &self.prototype, &object)),
            _ => {}
        }
    }

    #[inline]
    pub fn unpack_into_spare(&mut self, bytes: &[u8]) -> Result<Val, Failure> {
        let converter = &self.realm.converter;
        match self.spare.take() {
            Some((spare, form))
                if converter.js.ok(refill(converter, &self.packer.names, &spare, &form, bytes))
                    == Some(true) =>
            {
                Ok(spare)
            }
            _ => self.unpack(bytes),
        }
    }

    pub fn unpack(&self, bytes: &[u8]) -> Result<Val, Failure> {
        unpack(&self.realm.converter, &self.packer.names, &self.prototype, bytes)
            .map_err(|thrown| self.realm.explain_thrown(thrown, ""))
    }

    #[inline]
    pub fn pack(&mut self, object: &Val, hook: Hook<'_>) -> Result<(), Failure> {
        let packed = self.packer.pack(&self.realm.converter, object, self.limit_bytes());
        packed.map_err(|error| explain(&self.realm, &error, hook.name()))
    }

    #[inline]
    pub fn limit_bytes(&self) -> usize {
        self.realm.vm.allowance(self.realm.budget.memory_bytes)
    }

    /// Runs a hook, and says whether all that it put into any object is fit to be state.
    pub fn run_watching_stores(
        &mut self,
        object: &Val,
        hook: Hook<'_>,
        ctx: &mut HookContext<'_>,
        checked: &mut Checked,
    ) -> Result<bool, Failure> {
        let converter = self.realm.converter.clone();
        let help = |name| converter.js.ok(converter.help(name, object));
        help("listStores");
        let result = self.run(object, hook, ctx, true).map(drop);
        let stored = help("takeStores").filter(Val::is_array).and_then(|list| converter.js.ok(list.items()));
        result.map(|()| stored.is_some_and(|stored| self.packer.admits(&converter, object, &stored, checked)))
    }
}

fn construct_sample(realm: &Realm, is_timed: bool) -> Result<Val, Diagnostic> {
    let mut object = realm.vm.js.undefined();
    let constructed = realm.vm.run(realm.budget.memory_bytes, is_timed, || {
        object = realm.class.construct()?;
        Ok(realm.vm.js.undefined())
    });
    constructed.map_err(|stop| *realm.explain(stop, "constructor"))?;
    realm.check_sharing().map_err(|failure| *failure)?;
    Ok(object)
}

/// Refuses a class whose every instance would be unstorable from the start. Returns the stored form
/// of a new instance, and the fields that start with a value.
pub(crate) fn check_initial_state(realm: &Realm) -> Result<(Vec<u8>, Vec<String>), Diagnostic> {
    let (object, mut packer, mut stored) = (construct_sample(realm, true)?, Packer::default(), Vec::new());
    let packed = packer.pack(&realm.converter, &object, realm.budget.memory_bytes);
    packed.map_err(|error| *explain(realm, &error, error.member()))?;
    store(&packer.bytes, &packer.names, &mut stored);
    let is_set = |value: Val| !value.is_nullish() && value.as_string().is_none_or(|text| !text.is_empty());
    let keys = realm.vm.js.ok(object.keys()).map(|keys| keys.to_vec()).unwrap_or_default();
    Ok((
        stored,
        keys.iter().filter(|key| object.get(key).is_ok_and(is_set)).flat_map(|key| key.to_text()).collect(),
    ))
}

fn explain(realm: &Realm, error: &Unstorable, member: &str) -> Failure {
    let Some(cause) = &error.cause else { return realm.explain_thrown(Thrown, member) };
    Diagnostic::at(realm.sources.place_of_member(member), format!("cannot store {}: {cause}", error.field()))
        .into()
}
