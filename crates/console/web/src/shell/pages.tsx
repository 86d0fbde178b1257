// The table of pages. A new page is one more entry here.
import {
  Bell,
  Boxes,
  Code,
  Gauge,
  History,
  type LucideIcon,
  MailWarning,
  Radar,
  Radio,
  Route as RouteIcon,
  Scale,
  Server,
  Workflow,
} from "lucide-preact";
import type { VNode } from "preact";

import { EventPage, ToCause } from "../pages/events/EventPage";
import { EventsPage } from "../pages/events/EventsPage";
import { InstancePage } from "../pages/instance/InstancePage";
import { InstancesPage } from "../pages/instances/InstancesPage";
import { LettersPage } from "../pages/letters/LettersPage";
import { OverviewPage } from "../pages/overview/OverviewPage";
import type { Route } from "../state/route";
import type { may } from "../state/session";
import { lazy } from "../ui/lazy";

const NetworkPage = lazy(async () => (await import("../pages/network/NetworkPage")).NetworkPage);
const PoliciesPage = lazy(async () => (await import("../pages/policies/PoliciesPage")).PoliciesPage);
const ProcessesPage = lazy(async () => (await import("../pages/processes/ProcessesPage")).ProcessesPage);
const SensorsPage = lazy(async () => (await import("../pages/patterns/SensorsPage")).SensorsPage);
const ServicesPage = lazy(async () => (await import("../pages/services/ServicesPage")).ServicesPage);
const ServicePage = lazy(async () => (await import("../pages/services/ServicePage")).ServicePage);
const SubscriptionsPage = lazy(
  async () => (await import("../pages/subscriptions/SubscriptionsPage")).SubscriptionsPage,
);
const EditorPage = lazy(async () => (await import("../pages/editor/EditorPage")).EditorPage);
const VersionsPage = lazy(async () => (await import("../pages/versions/VersionsPage")).VersionsPage);

export interface Section {
  /** The first segment of its paths. */
  segment: string;
  title: string;
  Icon: LucideIcon;
  /** Absent where any token will do. */
  needs?: keyof typeof may.value;
  view: (route: Route) => VNode;
}

function eventletView({ path: [, name, rest], query }: Route): VNode {
  if (name === undefined || rest !== "instance") return <InstancesPage name={name} />;
  const key = query.key ?? "-";
  return <InstancePage key={JSON.stringify([name, key])} address={{ eventlet: name, key }} />;
}

function eventView({ path: [, id, rest] }: Route): VNode {
  if (id === undefined || id === "history") return <EventsPage isLive={id === undefined} />;
  return rest === "cause" ? <ToCause id={id} /> : <EventPage id={id} />;
}

export const SECTIONS: Section[] = [
  { segment: "", title: "Overview", Icon: Gauge, needs: "read", view: () => <OverviewPage /> },
  { segment: "network", title: "Network", Icon: Workflow, needs: "read", view: () => <NetworkPage /> },
  { segment: "eventlets", title: "Instances", Icon: Boxes, needs: "read", view: eventletView },
  { segment: "events", title: "Events", Icon: Radio, view: eventView },
  {
    segment: "dead-letters",
    title: "Dead letters",
    Icon: MailWarning,
    needs: "read",
    view: () => <LettersPage />,
  },
  { segment: "policies", title: "Policies", Icon: Scale, needs: "read", view: () => <PoliciesPage /> },
  { segment: "processes", title: "Processes", Icon: RouteIcon, needs: "read", view: () => <ProcessesPage /> },
  { segment: "sensors", title: "Sensors", Icon: Radar, needs: "read", view: () => <SensorsPage /> },
  {
    segment: "services",
    title: "Services",
    Icon: Server,
    needs: "read",
    view: ({ path: [, id] }) => (id === undefined ? <ServicesPage /> : <ServicePage key={id} id={id} />),
  },
  {
    segment: "subscriptions",
    title: "Subscriptions",
    Icon: Bell,
    needs: "readEvents",
    view: () => <SubscriptionsPage />,
  },
  { segment: "editor", title: "Editor", Icon: Code, needs: "admin", view: () => <EditorPage /> },
  { segment: "versions", title: "Versions", Icon: History, needs: "read", view: () => <VersionsPage /> },
];
