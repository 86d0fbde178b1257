import { PackageOpen } from "lucide-preact";
import type { VNode } from "preact";

import { link } from "../state/route";
import { Empty } from "./feedback";

export const NothingDeployed = (): VNode => (
  <div class="card">
    <Empty Icon={PackageOpen} title="Nothing is deployed yet">
      <a href={link([])}>See how to begin</a>
    </Empty>
  </div>
);
