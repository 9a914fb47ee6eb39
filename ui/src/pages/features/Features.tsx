import { useApi } from "../../api/client";
import { FilterBar } from "../../components/FilterBar";
import { lazily } from "../../components/lazily";
import { Page } from "../../components/Page";
import { Loading } from "../../components/states";
import { Tabs } from "../../components/Tabs";
import { setParams, useParam } from "../../lib/location";
import { useChoice, useNarrowing } from "./asking";
import { EventPanel } from "./EventPanel";
import { EventList, EventLog } from "./Events";
import { Filters } from "./Filters";
import { Summary } from "./Summary";
import "./features.css";

const Report = lazily(() => import("./Report"), <Loading height={480} />); // only it needs the charts

const VIEWS = { list: "Feature list", log: "Log view", report: "Aggregate report" };
const MODES = { event: "Event details", run: "By trajectory", agent: "By agent", model: "By model" };

export default function Features() {
  const [view, by, event] = [useChoice("view", VIEWS, "list"), useChoice("by", MODES, "event"), useParam("event")];
  // Asked for here, so that the server works on it while the charts load. The filters' counts cost as much, and wait.
  const report = useApi("/v1/events/report", useNarrowing().asked, { keep: true, enabled: view === "report" });
  return (
    <Page
      title="Features"
      className="features"
      note="Each use of a tool, a skill, a memory or a file, with the step that it came from."
      actions={<FilterBar agent={false} />}
    >
      <Filters waits={report.isFetching} />
      <div className="heading">
        <Tabs label="View" options={VIEWS} value={view} onChange={(view) => setParams({ view, cursor: null })} />
        {view === "list" && (
          <Tabs label="Organise" options={MODES} value={by} onChange={(by) => setParams({ by, cursor: null })} />
        )}
      </div>
      {view === "list" && (by === "event" ? <EventList /> : <Summary key={by} by={by} />)}
      {view === "log" && <EventLog />}
      {view === "report" && <Report answer={report} />}
      {event && <EventPanel id={event} />}
    </Page>
  );
}
