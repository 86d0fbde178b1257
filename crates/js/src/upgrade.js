// Moves an instance's fields to a new instance of the next version of its class.

class Misfit {
  constructor(path, problem) {
    this.message = `\`${path.join(".")}\` ${problem}`;
  }
}

function kindOf(value) {
  if (value === null || value === undefined) return undefined;
  if (typeof value !== "object") return { string: "text", bigint: "a BigInt" }[typeof value] ?? `a ${typeof value}`;
  if (Array.isArray(value)) return "an array";
  const type = [Date, Map, Set].find((type) => value instanceof type);
  return type ? `a ${type.name}` : "an object";
}

const isObject = (value) => kindOf(value) === "an object";

// A rollback leaves later fields dormant, unless one of its own is missing: that is a rename.
const hasAll = (stored, initial) => Object.keys(initial).every((name) => Object.hasOwn(stored, name));

function define(object, name, value) {
  Object.defineProperty(object, name, { value, writable: true, enumerable: true, configurable: true });
}

// The stored value, fit for the new version. `before` and `after` are how the two versions start it.
function carry(stored, before, after, path, isRollback) {
  const [kind, wanted] = [kindOf(stored), kindOf(after)];
  if (kind && wanted && kind !== wanted && kindOf(before) !== wanted) {
    throw new Misfit(path, `would be misread: it is ${kind}, and the new version starts it as ${wanted}`);
  }
  if (![stored, before, after].every(isObject)) return stored;
  const lost = Object.keys(before).find((name) => Object.hasOwn(stored, name) && !Object.hasOwn(after, name));
  if (lost !== undefined && !(isRollback && hasAll(stored, after))) throw new Misfit([...path, lost], "would be dropped: the new version does not have it");
  for (const name of Object.keys(after)) {
    if (Object.hasOwn(stored, name)) define(stored, name, carry(stored[name], before[name], after[name], [...path, name], isRollback));
    else if (!Object.hasOwn(before, name)) define(stored, name, after[name]);
  }
  return stored;
}

// Returns `next`, filled, or the text of a refusal.
export default function upgrade(next, old, oldInitial, oldNames, newNames, migrates, isRollback, ctx) {
  const initial = { ...next };
  const lacks = (name) => !Object.hasOwn(old, name) && !oldNames.includes(name) && !(name in Object.getPrototypeOf(next));
  const keepsAll = isRollback && hasAll(old, initial) && !newNames.some(lacks);
  const misfits = new Map();
  for (const name of Object.keys(old)) {
    try {
      const wasKnown = Object.hasOwn(oldInitial, name) || oldNames.includes(name);
      if (Object.hasOwn(initial, name)) define(next, name, carry(old[name], oldInitial[name], initial[name], [name], isRollback));
      else if (wasKnown && !keepsAll && !newNames.includes(name)) throw new Misfit([name], "would be dropped: the new version does not have it");
      else if (name in next) throw new Misfit([name], "would hide the new version's method of that name");
      else define(next, name, old[name]);
    } catch (misfit) {
      if (!(misfit instanceof Misfit)) throw misfit;
      if (old[name] !== undefined) misfits.set(name, misfit);
    }
  }
  if (migrates) {
    // Reading or deleting a field is how a migration answers for it.
    const note = (action) => (target, name) => (misfits.delete(name), action(target, name));
    const result = next.migrate(new Proxy(old, { get: note(Reflect.get), deleteProperty: note(Reflect.deleteProperty) }), ctx);
    if (result !== undefined) return "migrate(old) sets the fields of `this`; it returns nothing, and is not async";
    const isLost = (value) => value === undefined || Number.isNaN(value);
    const lost = Object.keys(initial).find((name) => isLost(next[name]) && !isLost(initial[name]) && !(Object.hasOwn(old, name) && isLost(old[name])));
    if (lost !== undefined) return `migrate leaves \`${lost}\` as ${next[lost]}`;
  }
  const [misfit] = misfits.values();
  if (!misfit) return next;
  return `${misfit.message}; ${migrates ? "migrate neither reads nor deletes it" : "a new migrate(old) hook can convert or delete it"}`;
}
