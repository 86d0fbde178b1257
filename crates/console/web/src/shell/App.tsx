import { Compass, Lock } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";

import { get, isRefused } from "../api/http";
import type { Access } from "../api/types";
import { sentence } from "../lib/format";
import { useLoad } from "../lib/useLoad";
import { pulseError, watchPulse } from "../state/pulse";
import { link, route } from "../state/route";
import { access, may } from "../state/session";
import { Callout, Empty, Failure } from "../ui/feedback";
import { Page } from "../ui/layout";
import { Notices } from "./Notices";
import { SECTIONS } from "./pages";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";
import { usePlace } from "./usePlace";

export function App(): VNode | null {
  const { error, reload } = useLoad(
    [],
    async (signal) => (access.value = await get<Access>("access", signal)),
  );
  if (isRefused.value) return <SignIn />;
  if (access.value) return <Console />;
  return error ? (
    <main class="gate">
      <Failure error={error} retry={reload} />
    </main>
  ) : null;
}

function Console(): VNode {
  const main = useRef<HTMLElement>(null);
  const mayRead = may.value.read;
  useEffect(() => (mayRead ? watchPulse() : undefined), [mayRead]);

  usePlace(main);

  return (
    <div class="shell">
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <Sidebar />
      <main ref={main} tabIndex={-1}>
        {pulseError.value !== undefined && (
          <Callout tone="bad">
            {sentence(pulseError.value)} What you see may be out of date; the console keeps trying.
          </Callout>
        )}
        <CurrentPage key={route.value.path[0]} />
      </main>
      <Notices />
    </div>
  );
}

function CurrentPage(): VNode | null {
  const [error, reset] = useErrorBoundary() as [unknown, () => void];
  const section = SECTIONS.find(({ segment }) => segment === (route.value.path[0] ?? ""));
  const isBarred = section?.needs !== undefined && !may.value[section.needs];
  const startsElsewhere = isBarred && section.segment === "";
  useEffect(() => {
    if (startsElsewhere) location.replace(link(["events"]));
  }, [startsElsewhere]);

  if (error) return <Failure error={error} retry={reset} />;
  if (!section) {
    return (
      <Page title="Not found">
        <Empty Icon={Compass} title="The console has no such page">
          <a href={link([])}>Go to the overview</a>
        </Empty>
      </Page>
    );
  }
  if (!isBarred) return section.view(route.value);
  return (
    <Page title={section.title}>
      <Empty Icon={Lock} title="Your token does not open this page">
        It needs the role {section.needs === "admin" ? "admin" : "read"}
        {section.needs === "read" && ", without a limit to event types"}.
      </Empty>
    </Page>
  );
}
