import { Code, FileQuestion, FlaskConical, Rocket, Trash2, Undo2 } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";

import { call, get } from "../../api/http";
import type { Model, Outline } from "../../api/policies";
import { appBody, newestEvents } from "../../api/routes";
import type { DeployedApp, Deployment, Files, Finding, Findings } from "../../api/types";
import { plural } from "../../lib/format";
import { sleep } from "../../lib/polling";
import { useLoad } from "../../lib/useLoad";
import { appVersion } from "../../state/pulse";
import { go, link, route } from "../../state/route";
import { Dialog } from "../../ui/Dialog";
import { Await, Badge, Callout, Empty } from "../../ui/feedback";
import { Page } from "../../ui/layout";
import { lazy } from "../../ui/lazy";
import { LiveMap } from "../policies/LiveMap";
import { Similar } from "../policies/Similar";
import type { ModellerProps, Sought } from "../processes/Modeller";
import { subjectOf } from "../processes/subject";
import { CodeEditor, type Spot } from "./CodeEditor";
import type { Known } from "./completion";
import { DeployDialog } from "./DeployDialog";
import { conflicts, draft, drafted, edit, fileOf } from "../../state/draft";
import { DryRun } from "./DryRun";
import { FileList, addFile } from "./FileList";
import { Problems } from "./Problems";

const TYPING_PAUSE_MS = 350;

const Modeller = lazy<ModellerProps>(async () => (await import("../processes/Modeller")).Modeller);

/** Code comes before tables and settings. */
function namesOf(files: Files): string[] {
  const rank = (name: string): number =>
    /^[^/]*\.m?js$/.test(name) ? 0 : /\.([ed]pl|rq|bpmn|epml)$/.test(name) ? 1 : name.includes("/") ? 3 : 2;
  return Object.keys(files)
    .filter((name) => !name.startsWith("."))
    .sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

function useKnown(names: string[], version: number): Known {
  const { data: model } = useLoad([version], (signal) => get<Model>("model", signal));
  const { data: events = [] } = useLoad([], async (signal) =>
    (await newestEvents(signal, { limit: 1000 })).items.map(({ event }) => event),
  );
  const seen = useMemo(
    () => ({
      types: [...new Set(events.flatMap(({ type }) => (typeof type === "string" ? [type] : [])))],
      attributes: [...new Set(events.flatMap((event) => Object.keys(event)))].filter(
        (name) => !name.startsWith("$"),
      ),
    }),
    [events],
  );
  return { ...seen, model, tables: names.flatMap((name) => /^tables\/(.*)\.[ct]sv$/.exec(name)?.[1] ?? []) };
}

function Start({ deployed }: { deployed: Files }): VNode {
  return (
    <div class="card">
      <Empty Icon={Code} title="The app has no files">
        <span class="row">
          <button class="primary" onClick={() => addFile(deployed, "sensor.js")}>
            Start with an eventlet
          </button>
          <button onClick={() => addFile(deployed, "average.epl")}>Start with a query</button>
        </span>
      </Empty>
    </div>
  );
}

function Workbench({ app, reload }: { app: DeployedApp; reload: () => void }): VNode {
  const changes = draft.value;
  const { files, revision } = useMemo(
    () => ({ files: drafted(app.files, changes), revision: Math.random() }),
    [app, changes],
  );
  const names = namesOf(files);
  const { file: asked, line, view } = route.value.query;
  const open = names.find((name) => name === asked) ?? names[0];
  const content = open === undefined ? null : fileOf(files, open);
  const isPolicy = open?.endsWith(".dpl") === true;
  const isModel = open?.endsWith(".bpmn") === true;
  const isDrawn = isModel && view !== "xml" && line === undefined;
  const known = useKnown(names, app.version);

  const check = useLoad([revision], async (signal) => {
    await sleep(TYPING_PAUSE_MS, signal);
    return call<Findings & { policies?: Outline[] }>("POST", "app/check", { ...appBody(files), signal });
  });
  const findings = useRef<Findings | undefined>(undefined);
  findings.current = check.data ?? findings.current;
  // Half-typed text has errors, and so no outline. Meanwhile the last one stays.
  const outlines = useRef<Outline[]>([]);
  if (check.data?.errors.length === 0) outlines.current = check.data.policies ?? [];

  const [spot, setSpot] = useState<(Spot & { file?: string }) | undefined>(undefined);
  useEffect(
    () =>
      setSpot((last) =>
        line ? { file: asked, line: Number(line) } : last?.file === asked ? last : undefined,
      ),
    [asked, line],
  );
  const [sought, setSought] = useState<(Sought & { file: string }) | undefined>(undefined);
  const visit = (finding: Finding): void => {
    const [{ file, line = 1, column }, id] = [finding, subjectOf(finding)];
    const showText = (): void => {
      setSought(undefined);
      go(link(["editor"], { file, view: file?.endsWith(".bpmn") && "xml" }));
      setSpot({ file, line, column });
    };
    if (isDrawn && file === open && id !== undefined) setSought({ id, file, ifNotDrawn: showText });
    else showText();
  };

  const [dialog, setDialog] = useState<"deploy" | "discard" | "delete" | undefined>(undefined);
  const [dryRun, setDryRun] = useState<{ tried: Files; round: number } | undefined>(undefined);
  const [close, clashes] = [() => setDialog(undefined), conflicts(app.files)];
  const deploy = (dryRun: boolean, signal?: AbortSignal): Promise<Deployment> => {
    const { body, headers } = appBody(files);
    return call("PUT", "app", {
      body,
      headers: { ...headers, "if-match": `"${app.version}"` },
      query: { dryRun },
      signal,
    });
  };
  const forget = (): void => {
    draft.value = new Map();
    setDryRun(undefined);
  };
  const clashWarning = clashes.length > 0 && (
    <Callout tone="warn">
      Version {app.version} changed {clashes.join(", ")} after you began. Deploying would replace those
      changes with yours.
    </Callout>
  );
  const actions = (
    <>
      <button class="quiet" disabled={changes.size === 0} onClick={() => setDialog("discard")}>
        <Undo2 />
        Discard changes
      </button>
      <button
        disabled={names.length === 0}
        onClick={() => setDryRun({ tried: files, round: (dryRun?.round ?? 0) + 1 })}
      >
        <FlaskConical />
        Dry run
      </button>
      <button class="primary" disabled={changes.size === 0} onClick={() => setDialog("deploy")}>
        <Rocket />
        Deploy
      </button>
    </>
  );
  const badge =
    changes.size > 0 ? (
      <Badge tone="warn">{plural(changes.size, "file")} changed</Badge>
    ) : (
      app.version > 0 && <Badge tone="plain">version {app.version}</Badge>
    );
  return (
    <Page title="Editor" badge={badge} actions={actions}>
      {clashWarning}
      {asked !== undefined && asked !== open && !changes.has(asked) && (
        <Callout tone="info">The app has no file {asked}.</Callout>
      )}
      {open === undefined ? (
        <Start deployed={app.files} />
      ) : (
        <div class={dryRun || isPolicy ? "card workbench short" : "card workbench"}>
          <FileList deployed={app.files} names={names} open={open} findings={findings.current} />
          <div class="sheet">
            <div class="card-band">
              <span class="row">
                <code>{open}</code>
                {isModel && (
                  <a href={link(["editor"], { file: open, view: isDrawn && "xml" })}>
                    {isDrawn ? "Show the XML" : "Show the diagram"}
                  </a>
                )}
              </span>
              <button
                class="quiet icon"
                aria-label="Delete this file"
                title="Delete this file"
                onClick={() => setDialog("delete")}
              >
                <Trash2 />
              </button>
            </div>
            {typeof content === "string" && isDrawn ? (
              <Modeller
                key={open}
                file={open}
                text={content}
                findings={check.data}
                sought={sought?.file === open ? sought : undefined}
                change={(text) => edit(app.files, open, text)}
              />
            ) : typeof content === "string" ? (
              <CodeEditor
                file={open}
                text={content}
                findings={check.data}
                known={known}
                spot={spot?.file === open ? spot : undefined}
                change={(text) => edit(app.files, open, text)}
              />
            ) : (
              <Empty Icon={FileQuestion} title="This file is not UTF-8 text">
                It is deployed as it is.
              </Empty>
            )}
            <Problems check={check} last={findings.current} visit={visit} />
          </div>
        </div>
      )}
      {dryRun && <DryRun {...dryRun} isStale={dryRun.tried !== files} close={() => setDryRun(undefined)} />}
      {isPolicy && <Similar edited={outlines.current.filter(({ file }) => file === open)} />}
      {isPolicy && <LiveMap version={app.version} />}
      {dialog === "deploy" && (
        <DeployDialog
          key={app.version}
          title="Deploy these changes?"
          verb="Deploy"
          before={app.files}
          after={files}
          request={deploy}
          done={() => [forget(), reload(), close()]}
          close={close}
        >
          {clashWarning}
        </DeployDialog>
      )}
      {dialog === "discard" && (
        <Dialog
          title="Discard your changes?"
          verb="Discard"
          isDangerous
          act={() => Promise.resolve(forget())}
          close={close}
        >
          <p>What you did to {[...changes.keys()].join(", ")} will be lost.</p>
        </Dialog>
      )}
      {dialog === "delete" && open !== undefined && (
        <Dialog
          title={`Delete ${open}?`}
          verb="Delete"
          isDangerous
          act={() => Promise.resolve(edit(app.files, open, null))}
          close={close}
        >
          <p>The server keeps it until you deploy. An eventlet can go only once it has no instances.</p>
        </Dialog>
      )}
    </Page>
  );
}

export function EditorPage(): VNode {
  const app = useLoad([], (signal) => get<DeployedApp>("app", signal));
  const [isBehind, { reload }] = [(appVersion.value ?? 0) > (app.data?.version ?? Infinity), app];
  useEffect(() => (isBehind ? reload() : undefined), [isBehind, reload]);
  return app.data ? (
    <Workbench app={app.data} reload={reload} />
  ) : (
    <Page title="Editor">
      <Await loaded={app}>{() => null}</Await>
    </Page>
  );
}
