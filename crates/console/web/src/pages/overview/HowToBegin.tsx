import type { VNode } from "preact";

import { link } from "../../state/route";
import { access, may } from "../../state/session";

export function HowToBegin(): VNode {
  const url = new URL(".", location.href).href.replace(/\/$/, "");
  const [bearer, token] = access.value?.token
    ? [` \\\n  -H "Authorization: Bearer $TOKEN"`, "\nexport EVENTLETS_TOKEN=$TOKEN"]
    : ["", ""];
  return (
    <section class="card begin" aria-label="How to begin">
      <h2>Nothing is deployed yet</h2>
      <p class="muted">
        An eventlet is the logic for one entity, such as a sensor. The server runs one instance of it for each
        key.
      </p>
      <ol>
        <li>
          <h3>Deploy an eventlet</h3>
          {may.value.admin && (
            <p>
              <a class="button primary" href={link(["editor"])}>
                Write one in the editor
              </a>
            </p>
          )}
          <p>{may.value.admin ? "Or deploy" : "Deploy"} an app from its folder:</p>
          <pre tabIndex={0}>{`export EVENTLETS_URL=${url}${token}\neventlets deploy ./app`}</pre>
        </li>
        <li>
          <h3>Send it events</h3>
          <p>
            Publish some on the <a href={link(["events"])}>Events</a> page, or over HTTP:
          </p>
          <pre
            tabIndex={0}
          >{`curl ${url}/v1/events${bearer} \\\n  --json '{"type":"Reading","sensor":"s1","temp":9.5}'`}</pre>
        </li>
        <li>
          <h3>Watch its instances</h3>
          <p>
            Each key gets its own, with a state and a timeline. To see a busy server first, start the demo
            beside this one:
          </p>
          <pre tabIndex={0}>eventlets demo --listen 127.0.0.1:7401</pre>
        </li>
      </ol>
    </section>
  );
}
