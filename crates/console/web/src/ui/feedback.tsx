import { CircleAlert, Info, type LucideIcon, TriangleAlert } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";

import { count, sentence } from "../lib/format";
import type { Loaded } from "../lib/useLoad";
import type { Pages } from "../lib/usePages";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

const STATUS_TONES: Partial<Record<string, Tone>> = {
  active: "good",
  up: "good",
  paused: "warn",
  draining: "warn",
  waiting: "info",
  pending: "info",
  behind: "info",
  suspended: "warn",
  failing: "bad",
  unavailable: "bad",
};

export const Status = ({ status }: { status: string }): VNode => (
  <Badge tone={STATUS_TONES[status] ?? "plain"}>{status}</Badge>
);

export function Callout({
  tone,
  action,
  children,
}: {
  tone: Tone;
  action?: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  const Icon = tone === "bad" ? CircleAlert : tone === "warn" ? TriangleAlert : Info;
  return (
    <div class={`callout ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      <Icon />
      <div>{children}</div>
      {action}
    </div>
  );
}

/** The server puts names in back quotes. */
export const Message = ({ text }: { text: string }): VNode => (
  <>
    {text.split(/`([^`]+)`/).map((part, index) =>
      index % 2 ? (
        <code key={index} class="quoted">
          {part}
        </code>
      ) : (
        part
      ),
    )}
  </>
);

/** The lines after a message's first show a place in code, and must keep their columns. */
export function Failure({ error, retry }: { error: unknown; retry?: () => void }): VNode | null {
  if (error === undefined) return null;
  const [first, ...rest] = sentence(error).split("\n");
  return (
    <Callout
      tone="bad"
      action={
        retry && (
          <button type="button" onClick={retry}>
            Try again
          </button>
        )
      }
    >
      <Message text={first ?? ""} />
      {rest.length > 0 && <pre>{rest.join("\n")}</pre>}
    </Callout>
  );
}

export const Spinner = ({ label = "Loading…" }: { label?: string }): VNode => <p class="spinner">{label}</p>;

export function Empty({
  Icon,
  title,
  children,
}: {
  Icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}): VNode {
  return (
    <div class="empty">
      <Icon />
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** Shows what has loaded, or why nothing has. */
export function Await<T>({
  loaded,
  label,
  children,
}: {
  loaded: Loaded<T>;
  label?: string;
  children: (data: T) => ComponentChildren;
}): VNode {
  return (
    <>
      <Failure error={loaded.error} retry={loaded.reload} />
      {loaded.data === undefined ? loaded.isLoading && <Spinner label={label} /> : children(loaded.data)}
    </>
  );
}

export function MoreRows<T>({ pages }: { pages: Pages<T> }): VNode | null {
  if (!pages.data?.items.length) return null;
  const { items, next } = pages.data;
  return (
    <div class="card-foot">
      <span>{next === null ? `${count(items.length)} in all` : `The first ${count(items.length)}`}</span>
      {next !== null && (
        <button aria-busy={pages.isLoading} onClick={() => pages.isLoading || pages.loadMore()}>
          Show more
        </button>
      )}
    </div>
  );
}
