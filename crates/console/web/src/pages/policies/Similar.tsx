import type { VNode } from "preact";

import type { Outline } from "../../api/policies";
import { Card } from "../../ui/layout";

/** Those that speak of the same things as the policies that are being edited. */
export function Similar({ edited }: { edited: Outline[] }): VNode | null {
  const others = new Map(edited.flatMap(({ similar }) => similar).map((other) => [other.name, other]));
  if (others.size === 0) return null;
  return (
    <Card title="Similar policies">
      {[...others.values()].map(({ name, file, text, shared }) => (
        <div key={name} class="policy">
          <p>
            <strong>{name}</strong>{" "}
            <span class="muted">
              in {file}, also about {shared.join(", ")}
            </span>
          </p>
          <pre>{text}</pre>
        </div>
      ))}
    </Card>
  );
}
