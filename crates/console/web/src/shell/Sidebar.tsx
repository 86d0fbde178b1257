import { LogOut, Monitor, Moon, Sun } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { draft } from "../state/draft";
import { appVersion } from "../state/pulse";
import { link, route } from "../state/route";
import { access, may, signOut } from "../state/session";
import { THEMES, theme } from "../state/theme";
import { Dialog } from "../ui/Dialog";
import { SECTIONS } from "./pages";

const THEME_LOOKS = {
  system: [Monitor, "System theme"],
  light: [Sun, "Light theme"],
  dark: [Moon, "Dark theme"],
} as const;

export function Sidebar(): VNode {
  const { token, roles = [] } = access.value ?? {};
  const [isAsking, setAsking] = useState(false);
  const [pages, [place]] = [useRef<HTMLElement>(null), route.value.path];
  // On a phone the pages are a row that scrolls.
  useEffect(
    () =>
      pages.current?.scrollTo({
        left: (pages.current.querySelector<HTMLElement>("[aria-current]")?.offsetLeft ?? 0) - 120,
      }),
    [pages, place],
  );
  return (
    <header class="sidebar">
      <a class="brand" href={link([])}>
        <img src="console/icon.svg" alt="" width={26} height={26} />
        Eventlets
      </a>
      <nav ref={pages} aria-label="Pages">
        {SECTIONS.filter(({ needs }) => !needs || may.value[needs]).map(({ segment, title, Icon }) => (
          <a
            key={segment}
            href={link([segment])}
            aria-current={segment === (route.value.path[0] ?? "") ? "page" : undefined}
          >
            <Icon />
            {title}
          </a>
        ))}
      </nav>
      <div class="sidebar-foot">
        {token && (
          <div class="row spread">
            <span>
              <strong>{token}</strong>
              <br />
              {may.value.admin ? "admin" : roles.join(", ")}
            </span>
            <button
              class="quiet icon"
              aria-label="Sign out"
              title="Sign out"
              onClick={() => (draft.value.size > 0 ? setAsking(true) : signOut())}
            >
              <LogOut />
            </button>
          </div>
        )}
        <p>
          {!!appVersion.value && (
            <>
              App version {appVersion.value}
              <br />
            </>
          )}
          Times in {new Intl.DateTimeFormat().resolvedOptions().timeZone}
          <br />
          <a href="openapi.json">API</a> · <a href="console/licenses.txt">Licences</a>
        </p>
        <div class="segments" role="group" aria-label="Theme">
          {THEMES.map((each) => {
            const [Icon, label] = THEME_LOOKS[each];
            return (
              <button
                key={each}
                aria-label={label}
                title={label}
                aria-pressed={theme.value === each}
                onClick={() => (theme.value = each)}
              >
                <Icon />
              </button>
            );
          })}
        </div>
      </div>
      {isAsking && (
        <Dialog
          title="Sign out, and discard your changes?"
          verb="Sign out"
          isDangerous
          act={() => Promise.resolve(signOut())}
          close={() => setAsking(false)}
        >
          <p>What you did to {[...draft.value.keys()].join(", ")} has not been deployed.</p>
        </Dialog>
      )}
    </header>
  );
}
