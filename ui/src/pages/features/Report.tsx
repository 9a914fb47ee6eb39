import type { UseQueryResult } from "@tanstack/react-query";
import type { ApiError, Schemas } from "../../api/client";
import { evenPeriods, TimeChart } from "../../charts/TimeChart";
import { Coverage } from "../../components/Coverage";
import { Legend } from "../../components/OutcomeBar";
import { Card, Stat } from "../../components/Page";
import { Answer } from "../../components/states";
import { saveCsv } from "../../lib/csv";
import { compact, count, percent, plural } from "../../lib/format";
import { setParams } from "../../lib/location";
import { drillDown, type Facet } from "./asking";
import { NoEvents } from "./Results";

type Answered = Schemas["EventReport"];
type Bucket = Schemas["EventBucket"];
type Share = { value: string | null; events: number; failures: number; query?: string };
type Distribution = { name: Facet; top: Share[]; remainder?: Schemas["EventRemainder"] };

const SERIES = [
  { label: "failed", colour: "var(--failure)", value: (bucket: Bucket) => bucket.failures },
  { label: "other events", colour: "var(--series-1)", value: (bucket: Bucket) => bucket.events - bucket.failures },
];

function distributions(report: Answered): Distribution[] {
  const shares = (counts: Record<string, number>, failed: Record<string, number>) =>
    Object.entries(counts).map(([value, events]) => ({ value, events, failures: failed[value] ?? 0 }));
  return [
    { name: "type", top: shares(report.by_type, report.failures_by_type) },
    { name: "status", top: shares(report.by_status, { error: report.failed_events }) },
    ...(["agent", "model", "tool", "file", "skill"] as const).map((name) => ({ name, ...report[`by_${name}`] })),
  ];
}

function save(report: Answered) {
  const rows = distributions(report).flatMap(({ name: by, top, remainder }) => [
    ...top.map(({ value, events, failures }) => ({ by, value, events, failures })),
    ...(remainder?.values
      ? [{ by, value: "(all others)", events: remainder.events, failures: remainder.failures }]
      : []),
  ]);
  saveCsv("event-report.csv", [
    { by: "total", value: null, events: report.total_events, failures: report.failed_events },
    ...rows,
  ]);
}

export default function Report({ answer }: { answer: UseQueryResult<Answered, ApiError> }) {
  return (
    <Answer to={answer} height={480}>
      {(report) => (
        <>
          <Coverage of={report} />
          {report.total_events === 0 ? (
            <NoEvents />
          ) : (
            <>
              <Totals report={report} />
              <div className="columns">
                {distributions(report).map((each) => each.top.length > 0 && <Bars key={each.name} {...each} />)}
              </div>
            </>
          )}
        </>
      )}
    </Answer>
  );
}

function Totals({ report }: { report: Answered }) {
  const { buckets, bucket_ns, untimed_events } = report.trend;
  const download = (
    <button type="button" className="button" onClick={() => save(report)}>
      Download CSV
    </button>
  );
  return (
    <Card title="All events under these filters" actions={download}>
      <div className="stack">
        <div className="stats">
          <Stat label="Events" value={count(report.total_events)}>
            One call can make several
          </Stat>
          <Stat label="Trajectories" value={count(report.trajectories)} />
          <Stat label="Tool events" value={count(report.tool_events)}>
            One for each call; {count(report.failed_tool_events)} failed
          </Stat>
          <Stat label="Failed events" value={count(report.failed_events)}>
            {percent(report.failed_events / report.total_events)} of all events
          </Stat>
        </div>
        {buckets.length > 0 && (
          <div>
            <TimeChart
              label="Events over time"
              shape="bars"
              scale="count"
              height={170}
              periods={evenPeriods(buckets, bucket_ns)}
              series={SERIES}
              format={compact}
              onPick={({ start_ns, end_ns }) => setParams({ since: start_ns, until: end_ns })}
            />
            <Legend items={SERIES.map(({ label, colour }) => [label, colour])} />
          </div>
        )}
        {untimed_events > 0 && (
          <p className="muted">No chart can show the {plural(untimed_events, "event")} without times.</p>
        )}
      </div>
    </Card>
  );
}

function Bars({ name, top, remainder }: Distribution) {
  const most = Math.max(...top.map((each) => each.events), 1);
  return (
    <Card title={`Events by ${name}`}>
      <ul className="bars">
        {top.map((share) => {
          const { value, events, failures } = share;
          return (
            <li key={value} title={failures ? `${value}: ${count(failures)} failed` : (value ?? undefined)}>
              <a className={name === "file" ? "clip path" : "clip"} href={drillDown(name, share)}>
                <bdi dir="ltr">{value ?? "Not recorded"}</bdi>
              </a>
              <span className="bar">
                <i style={{ width: `${(100 * failures) / most}%`, background: "var(--failure)" }} />
                <i style={{ width: `${(100 * (events - failures)) / most}%` }} />
              </span>
              <span className="number">{count(events)}</span>
            </li>
          );
        })}
        {!!remainder?.values && (
          <li className="muted">
            <span>{plural(remainder.values, "other")}</span>
            <span />
            <span className="number">{count(remainder.events)}</span>
          </li>
        )}
      </ul>
    </Card>
  );
}
