// Types for editors and `tsc`. `eventlets types > eventlets.d.ts` writes those of the installed version.

declare module "eventlets" {
  /** Text such as "500ms", "90s", "5m", "2h", "7d" or "1h30m", or a number of milliseconds. */
  export type Duration = string | number;

  /** Integers beyond 2⁵³ are `bigint`. */
  export type KeyPart = string | number | bigint | boolean;

  /** An array for a compound key, and `null` for an eventlet without one. */
  export type Key = KeyPart | KeyPart[] | null;

  /** The attributes of an event, a row or a reply. Declare an interface to have yours checked. */
  export type Event = Record<string, any>;

  export type ExpirationReason = "timeout" | "rate" | "at" | "until";
  export type RemovalReason = "expired" | "completed" | "removed" | "end";

  /** An instance expires by whichever part comes first. */
  export interface Validity {
    /** When no event has passed the filter for so long. */
    timeout?: Duration;
    /** With "10/1m": when the last minute holds fewer than ten events. */
    rate?: string;
    /** At this instant: RFC 3339, a `Date` or epoch milliseconds. */
    at?: string | number | Date;
    /** On an event of this key that matches this filter, whether or not it passes the eventlet's. */
    until?: string;
  }

  /** Which revision of a registered service to call. */
  export interface Binding {
    service?: string;
    category?: string;
    tag?: string;
    revision?: number;
    /** A selector over its quality, such as "QoS.ResponseTime < 300". */
    where?: string;
    strategy?: "newest" | "fastest" | "sticky";
    operation?: string;
  }

  /** What a hook can read and do. All that it does is undone if it throws. */
  export interface Context<K = Key> {
    /** The key as the creating event gave it. */
    readonly key: K;
    /** The key's canonical text. */
    readonly keyText: K extends readonly unknown[] ? string[] : string;
    /** What an explicit instantiation passed, or `{}`. */
    readonly params: Event;
    /** The current event's source text. */
    readonly raw: string | undefined;
    /** The engine's clock in epoch milliseconds. In a timer or an expiry, its due time. */
    readonly now: number;
    /** The current event's own time in epoch milliseconds. */
    readonly eventTime: number | undefined;

    /** Puts an event on the bus, for the other eventlets and the output. */
    publish(type: string, attributes?: object): void;
    /** The row of a table with this key. `tables/NAME.csv` is the table `NAME`. */
    lookup<Row = Event>(table: string, key: Key): Row | undefined;
    /** Calls a service. This instance's later events wait in order, and other instances go on. */
    call<Reply = any>(service: string | Binding, request?: unknown): Promise<Reply>;
    /** Has `onTimer` called after so long. Setting a name again moves it. */
    setTimer(name: string, duration: Duration): void;
    /** Does nothing if no timer has this name. */
    cancelTimer(name: string): void;
    /** Replaces the whole validity for this instance, and starts it afresh. */
    setValidity(validity: Validity): void;
    /** Ends this instance when the hook returns. */
    complete(): void;
    /** Pauses this instance when the hook returns. */
    pause(): void;
    /** In `onExpiration`: stay active, and start the validity afresh. */
    renew(): void;
  }

  /** The hooks of an eventlet, whose own fields are its state. */
  export interface Eventlet<E = Event, K = Key> {
    /** For a new instance, before `onEvent` gets the event that created it. */
    onInstantiation?(ctx: Context<K>): void | Promise<void>;
    /** For each event of this key that passes the filter. */
    onEvent?(event: E, ctx: Context<K>): void | Promise<void>;
    /** For each row of its `queries`. */
    onRow?(row: Event, ctx: Context<K>): void | Promise<void>;
    /** When a timer is due. */
    onTimer?(name: string, ctx: Context<K>): void | Promise<void>;
    /** When the validity runs out. The instance is then removed, unless this renews or pauses it. */
    onExpiration?(reason: ExpirationReason, ctx: Context<K>): void | Promise<void>;
    /** Last. */
    onRemove?(reason: RemovalReason, ctx: Context<K>): void | Promise<void>;
    /** In an upgrade: sets the fields of `this` from the state that the version before stored. */
    migrate?(old: Event, ctx: Context<K>): void;
  }

  /** The static fields of an eventlet's class. */
  export interface Declaration {
    /** A JMS selector, or XPath if it starts with `/`. */
    filter?: string;
    /** The attributes that name an instance. */
    key?: string | readonly string[];
    validity?: Validity;
    /** The types of the events that it publishes. */
    publishes?: readonly string[];
    /** Whether it gets the events that it publishes itself. */
    feedback?: boolean;
    /** Whether an event creates a new instance for a key that had one. */
    recreate?: boolean;
    /** Whether it publishes each change in an instance's life. */
    lifecycle?: boolean;
    instantiation?:
      | "implicit"
      | "explicit"
      | { once: string }
      | { each: string }
      | { from: string; key?: string | readonly string[] };
    /** Which events a server keeps for a paused instance. */
    delivery?: "full" | "recent" | "change" | "no";
    /** EPL over each instance's events, by name. */
    queries?: Record<string, string>;
    /** The context in which it sees and publishes events. */
    context?: string;
  }
}

interface Console {
  log(...values: unknown[]): void;
  info(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;
  debug(...values: unknown[]): void;
}

/** Writes to standard error. */
declare var console: Console;
