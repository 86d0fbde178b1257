interface Stored {
  get: (name: string) => string | null;
  /** Says whether it worked. */
  set: (name: string, value: string | null) => boolean;
}

/** A browser may refuse storage, or be out of it. The console then merely forgets. */
export function stored(scope: "tab" | "device"): Stored {
  const storage = (): Storage => (scope === "tab" ? sessionStorage : localStorage);
  return {
    get(name) {
      try {
        return storage().getItem(`eventlets.${name}`);
      } catch {
        return null;
      }
    },
    set(name, value) {
      try {
        if (value === null) storage().removeItem(`eventlets.${name}`);
        else storage().setItem(`eventlets.${name}`, value);
        return true;
      } catch {
        return false;
      }
    },
  };
}
