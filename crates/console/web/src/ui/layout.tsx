import { ChevronRight } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";

interface Children {
  children?: ComponentChildren;
}

interface PageProps extends Children {
  title: string;
  /** The pages above it, each with its link. */
  trail?: [string, string][];
  badge?: ComponentChildren;
  actions?: ComponentChildren;
}

export function Page({ title, trail = [], badge, actions, children }: PageProps): VNode {
  useEffect(() => void (document.title = `${title} · Eventlets`), [title]);
  return (
    <>
      <div class="page-head">
        <div class="row">
          {trail.map(([name, href]) => (
            <span key={href} class="crumb">
              <a href={href}>
                <bdi>{name}</bdi>
              </a>
              <ChevronRight />
            </span>
          ))}
          <h1>
            <bdi>{title}</bdi>
          </h1>
          {badge}
        </div>
        <div class="row wrap">{actions}</div>
      </div>
      {children}
    </>
  );
}

export function Card({
  title,
  actions,
  children,
}: Children & { title: string; actions?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <div class="card-head">
        <h2>{title}</h2>
        <div class="row wrap">{actions}</div>
      </div>
      {children}
    </section>
  );
}

export function Field({
  label,
  hint,
  grows,
  children,
}: Children & { label: string; hint?: string; grows?: boolean }): VNode {
  return (
    <div class={grows ? "field grows" : "field"}>
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

/** Those without a value are left out. */
export function Facts({ facts, inline }: { facts: [string, ComponentChildren][]; inline?: boolean }): VNode {
  return (
    <dl class={inline ? "facts inline" : "facts"}>
      {facts
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>
              <bdi>{name}</bdi>
            </dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** A heading that ends in `#` is that of a column of numbers. */
export function Table({
  label,
  columns,
  children,
}: Children & { label: string; columns: (string | VNode)[] }): VNode {
  const heading = (column: string | VNode, index: number): VNode =>
    typeof column === "string" && column.endsWith("#") ? (
      <th key={index} class="number">
        {column.slice(0, -1)}
      </th>
    ) : (
      <th key={index}>{column}</th>
    );
  return (
    <div class="scrolls" tabIndex={0} role="group" aria-label={label}>
      <table aria-label={label}>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export const ACTIONS_HEADING = <span class="unseen">Actions</span>;

export function Options({
  choices,
  chosen,
}: {
  choices: readonly (readonly [string, string])[];
  chosen?: string;
}): VNode {
  return (
    <>
      {choices.map(([value, label]) => (
        <option key={value} value={value} selected={value === chosen}>
          {label}
        </option>
      ))}
    </>
  );
}
