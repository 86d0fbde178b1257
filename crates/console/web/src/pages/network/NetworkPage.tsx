import { ArrowDownToLine, Boxes, Globe, Plug, Radio, ZoomIn, ZoomOut } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";

import { get } from "../../api/http";
import type { Network, Part } from "../../api/types";
import { clip, count, rate } from "../../lib/format";
import { VERBATIM, submitting } from "../../lib/forms";
import { useLoad } from "../../lib/useLoad";
import { appVersion } from "../../state/pulse";
import { route, setQuery } from "../../state/route";
import { Await } from "../../ui/feedback";
import { Page } from "../../ui/layout";
import { NothingDeployed } from "../../ui/NothingDeployed";
import { ArrowHead } from "../../ui/wires";
import { type Arrow, BOX, LINE_HEIGHT, arrange, labelWidth } from "./arrange";
import { trafficOf } from "./traffic";

const ICONS = { http: Globe, source: Plug, eventlet: Boxes, sink: ArrowDownToLine, output: Radio };
/** More would be slow to lay out, and too small to read. */
const MAX_PARTS = 60;

function Box({ part, x, y }: { part: Part; x: number; y: number }): VNode {
  const [{ title, href, about, figures, trouble }, Icon] = [trafficOf(part), ICONS[part.kind]];
  return (
    <a
      href={href}
      class={`part ${part.kind}${trouble ? " troubled" : ""}`}
      aria-label={`${title}: ${about}; ${figures}`}
    >
      <g transform={`translate(${x - BOX.width / 2},${y - BOX.height / 2})`}>
        <title>{trouble ? `${title}: ${trouble}` : title}</title>
        <rect class="box" {...BOX} rx={10} />
        <Icon x={14} y={13} size={16} />
        <text x={37} y={26} class="title">
          {clip(title, 17)}
        </text>
        <text x={14} y={47} class="about">
          {about}
        </text>
        <text x={14} y={66}>
          {figures}
        </text>
      </g>
    </a>
  );
}

function Link({ from, to, path }: Arrow): VNode {
  const isFlowing = !!trafficOf(from).given && (to.kind === "output" || !!trafficOf(to).taken);
  return <path class={isFlowing ? "wire flowing" : "wire"} d={path} marker-end="url(#head)" />;
}

function Label({ to, isOnly, labels, centre: { x, y } }: Arrow): VNode {
  const { taken } = trafficOf(to);
  const lines = isOnly && taken !== undefined ? [...labels, rate(taken)] : labels;
  const [width, height] = [labelWidth(lines), lines.length * LINE_HEIGHT + 6];
  return (
    <g class="link-label" transform={`translate(${x},${y - height / 2})`}>
      {lines.length > 0 && <rect x={-width / 2} width={width} height={height} rx={6} />}
      {lines.map((line, index) => (
        <text
          key={index}
          y={(index + 1) * LINE_HEIGHT - 1}
          class={index === labels.length ? "title" : undefined}
        >
          {line}
        </text>
      ))}
    </g>
  );
}

/** Those whose name has the text, and their neighbours. */
function partsAround({ parts, links }: Network, sought: string): Set<number> {
  const found = new Set(
    [...parts.keys()].filter((index) => parts[index]?.name.toLowerCase().includes(sought.toLowerCase())),
  );
  const neighbours = links
    .filter(({ from, to }) => found.has(from) || found.has(to))
    .flatMap(({ from, to }) => [from, to]);
  return new Set([...new Set([...found, ...neighbours])].slice(0, MAX_PARTS));
}

function Picture({ network, sought }: { network: Network; sought: string }): VNode {
  const drawing = useMemo(() => {
    const shown = partsAround(network, sought);
    return shown.size > 0 ? arrange(network, shown) : { width: 0, height: 0, boxes: [], arrows: [] };
  }, [network, sought]);
  const { width, height, boxes, arrows } = drawing;
  const [isFitted, setFitted] = useState(true);
  return (
    <div class="card">
      <div class={isFitted ? "network scrolls fitted" : "network scrolls"}>
        <svg
          viewBox={`0 0 ${width} ${height}`}
          role="group"
          aria-label="The app's network"
          style={{ maxWidth: `${width}px`, minWidth: `${width}px` }}
        >
          <ArrowHead />
          {arrows.map((arrow, index) => (
            <Link key={index} {...arrow} />
          ))}
          {arrows.map((arrow, index) => (
            <Label key={index} {...arrow} />
          ))}
          {boxes.map((box) => (
            <Box key={box.part.kind + box.part.name} {...box} />
          ))}
        </svg>
      </div>
      <div class="card-foot">
        <span>
          Links go by the types that eventlets publish and filter. One that is a part's only input shows its
          rate.
        </span>
        {boxes.length < network.parts.length && (
          <span>
            {boxes.length} of {count(network.parts.length)} parts
          </span>
        )}
        <button onClick={() => setFitted(!isFitted)}>
          {isFitted ? (
            <>
              <ZoomIn />
              Actual size
            </>
          ) : (
            <>
              <ZoomOut />
              Fit
            </>
          )}
        </button>{" "}
      </div>
    </div>
  );
}

export function NetworkPage(): VNode {
  const network = useLoad([appVersion.value], (signal) => get<Network>("network", signal));
  const sought = route.value.query.around ?? "";
  const search = ((network.data?.parts.length ?? 0) > 10 || sought !== "") && (
    <form key={sought} class="row" onSubmit={submitting((field) => setQuery({ around: field("around") }))}>
      <input
        name="around"
        type="search"
        aria-label="Part of a name"
        placeholder="Part of a name"
        defaultValue={sought}
        {...VERBATIM}
      />
      <button>Show around it</button>
    </form>
  );
  return (
    <Page title="Network" actions={search}>
      <Await loaded={network}>
        {(data) => (data.parts.length > 1 ? <Picture network={data} sought={sought} /> : <NothingDeployed />)}
      </Await>
    </Page>
  );
}
