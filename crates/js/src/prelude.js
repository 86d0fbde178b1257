// Runs before an eventlet's modules. It makes the built-ins deterministic, builds `ctx`, and after
// loading freezes everything that instances could otherwise share.
export default function prepare(native, upgrade) {
  const { assign, defineProperty, getOwnPropertyDescriptor, getPrototypeOf } = Object;
  const { WeakRef } = globalThis;
  const loadLog = [];
  const roots = [];
  const variables = [];
  let isLoading = true;

  for (const name of ["performance", "WeakRef", "FinalizationRegistry", "SharedArrayBuffer", "Atomics"]) {
    delete globalThis[name];
  }
  delete Error.prepareStackTrace;
  delete Error.stackTraceLimit;

  const SystemDate = Date;
  SystemDate.now = () => (isLoading ? 0 : native.now());
  globalThis.Date = SystemDate.prototype.constructor = new Proxy(SystemDate, {
    apply: () => new SystemDate(SystemDate.now()).toString(),
    construct: (target, args, derived) => Reflect.construct(target, args.length ? args : [SystemDate.now()], derived),
  });

  let loadSeed = 1;
  Math.random = () => (isLoading ? (loadSeed = (loadSeed * 48271) % 2147483647) / 2147483647 : native.random());

  function show(value) {
    if (typeof value !== "object" || value === null || value instanceof Error) return String(value);
    try {
      return JSON.stringify(value, (_, inner) => {
        if (inner instanceof Map || inner instanceof Set) return [...inner];
        return typeof inner === "bigint" ? String(inner) : inner;
      });
    } catch {
      return "[an object that contains itself]";
    }
  }

  function log(...values) {
    const line = values.map(show).join(" ");
    if (isLoading) loadLog.push(line);
    else native.log(line);
  }
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  const ctx = {
    // Without the reply it never settles: the hook is undone, and run again once the reply is there.
    async call(service, request) {
      const reply = native.call(service, request);
      return reply ? reply[0] : new Promise(() => {});
    },
  };
  for (const name of ["key", "keyText", "params", "raw", "now", "eventTime"]) {
    defineProperty(ctx, name, { get: native[name], enumerable: true });
  }
  for (const name of ["publish", "lookup", "setTimer", "cancelTimer", "setValidity", "complete", "pause", "renew"]) {
    ctx[name] = native[name];
  }

  // Modules are instrumented to call this for each variable that a function can reach later.
  globalThis.$eventlets$share = (...entries) => {
    for (const [get, set, ...site] of entries) variables.push({ get, set, site });
  };

  // Modules also pass each value that they put into an object through `store`. While a hook runs on
  // large state, `stored` lists them, weakly so that those of temporary objects drop out again.
  let stored;
  const TOO_MANY_STORED = 10000;
  function store(value) {
    if (stored === undefined || stored.length === TOO_MANY_STORED) return value;
    if (typeof value === "symbol") stored.push({ deref: () => value });
    else if (Object(value) === value) stored.push(new WeakRef(value));
    return value;
  }
  defineProperty(globalThis, "$eventlets$store", { value: store });
  defineProperty(globalThis, "$eventlets$storeAll", { value: (values) => (stored ? [...values].map(store) : values) });
  Object.assign = (target, ...sources) =>
    assign(target, ...(stored ? sources.map((source) => (Object.values((source = { ...source })).forEach(store), source)) : sources));

  // Assigning to a name that a frozen prototype has would throw, as `error.name = "x"` does.
  function allowShadowing(prototype, names) {
    for (const name of names) {
      const { value, writable } = getOwnPropertyDescriptor(prototype, name) ?? {};
      if (!writable) continue;
      roots.push(value);
      defineProperty(prototype, name, {
        get: () => value,
        set(own) {
          defineProperty(this, name, { value: own, writable: true, enumerable: true, configurable: true });
        },
      });
    }
  }

  function refuse() {
    throw new TypeError("module and static values are read-only; keep what changes in the instance's fields");
  }

  const iterator = getPrototypeOf(getPrototypeOf([].values()));
  const asyncIterator = getPrototypeOf(getPrototypeOf(getPrototypeOf((async function* () {})())));
  const steppers = ["next", "return", "throw"];
  const writers = ["set", "add", "delete", "clear", "getOrInsert", "getOrInsertComputed"];
  const mutators = new Map([
    ...[Map, Set, WeakMap, WeakSet].map((type) => [type.prototype, writers.filter((name) => name in type.prototype)]),
    [SystemDate.prototype, Reflect.ownKeys(SystemDate.prototype).filter((name) => String(name).startsWith("set"))],
    [iterator, steppers],
    [asyncIterator, steppers],
  ]);

  // `Object.freeze` leaves the contents of collections, dates, iterators and buffers open.
  function lockContents(object, pending) {
    if (native.isBuiltIn(object, new Map())) for (const entry of Map.prototype.entries.call(object)) pending.push(...entry);
    if (native.isBuiltIn(object, new Set())) for (const item of Set.prototype.values.call(object)) pending.push(item);
    if (ArrayBuffer.isView(object)) pending.push(object.buffer);
    native.lockBuffer(object);
    if (native.isBuiltIn(object, {}) || !Object.isExtensible(object)) return;
    for (let base = getPrototypeOf(object); base !== null; base = getPrototypeOf(base)) {
      for (const name of mutators.get(base) ?? []) defineProperty(object, name, { value: refuse });
    }
  }

  function freezeAll(pending, patterns) {
    const seen = new Set();
    while (pending.length > 0) {
      const object = pending.pop();
      if (Object(object) !== object || seen.has(object)) continue;
      seen.add(object);
      lockContents(object, pending);
      pending.push(getPrototypeOf(object));
      if (ArrayBuffer.isView(object)) {
        Object.preventExtensions(object);
        continue;
      }
      for (const key of Reflect.ownKeys(object)) {
        const { value, get, set } = getOwnPropertyDescriptor(object, key);
        pending.push(value, get, set);
      }
      if (native.isBuiltIn(object, /./) && (object.global || object.sticky)) {
        // Matching writes `lastIndex`, so it is reset after each hook instead.
        patterns.push(Object.seal(object));
      } else if (getOwnPropertyDescriptor(object, Symbol.toStringTag)?.value !== "Module") {
        Object.freeze(object);
      }
    }
  }

  // Returns the function to call after each hook, if one is needed. That undoes the hook's writes
  // to shared variables, and returns the name, file and offset of the first.
  function seal(exports) {
    isLoading = false;
    globalThis.$eventlets$share = undefined;
    allowShadowing(Object.prototype, Reflect.ownKeys(Object.prototype));
    for (const type of [Error, AggregateError, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError]) {
      allowShadowing(type.prototype, ["name", "message", "toString"]);
    }
    const writable = [];
    for (const variable of variables.splice(0)) {
      try {
        roots.push((variable.value = variable.get()));
        if (variable.set) writable.push(variable);
      } catch {
        // Its declaration was never reached, so no hook can use it either.
      }
    }
    const unnamed = [[].values(), new Map().keys(), new Set().keys(), ""[Symbol.iterator](), "".matchAll(/./g)];
    unnamed.push([].values().drop(0), Iterator.from({ next() {} }), function* () {}, async () => {}, async function* () {});
    const patterns = [];
    freezeAll([globalThis, ctx, exports, ...unnamed.map(getPrototypeOf), ...roots.splice(0)], patterns);
    if (writable.length === 0 && patterns.length === 0) return undefined;

    return () => {
      let written;
      for (const pattern of patterns) pattern.lastIndex = 0;
      for (const { get, set, value, site } of writable) {
        if (Object.is(get(), value)) continue;
        set(value);
        written ??= site;
      }
      return written;
    };
  }

  return {
    ctx,
    seal,
    upgrade,
    loadLog,
    samples: [{}, [], new SystemDate(0), new Map(), new Set()],
    listStores: () => void (stored = []),
    takeStores() {
      const list = stored;
      stored = undefined;
      return list.length < TOO_MANY_STORED ? list.map((value) => value.deref()) : null;
    },
    bigInt: BigInt,
    timeOf: SystemDate.prototype.getTime,
    listMap: (map) => [...Map.prototype.entries.call(map)].flat(),
    listSet: (set) => [...Set.prototype.values.call(set)],
    makeMap(list) {
      const map = new Map();
      for (let i = 0; i < list.length; i += 2) map.set(list[i], list[i + 1]);
      return map;
    },
    makeSet: (list) => new Set(list),
    isClass: (value) => typeof value === "function" && /^class\b/.test(Function.prototype.toString.call(value)),
    namesOf(object) {
      const names = [];
      for (; object && object !== Function.prototype && object !== Object.prototype; object = getPrototypeOf(object)) {
        names.push(...Object.getOwnPropertyNames(object));
      }
      return names;
    },
    describe(value) {
      if (typeof value === "function") return "a function";
      if (typeof value === "symbol") return "a symbol";
      const name = getPrototypeOf(value)?.constructor?.name;
      return name && name !== "Object" ? `an instance of ${name}` : "an object with a prototype of its own";
    },
    explain: (thrown) => (thrown instanceof Error ? [String(thrown), String(thrown.stack)] : [`threw ${show(thrown)}`, ""]),
  };
}
