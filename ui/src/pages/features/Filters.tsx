import { Fragment } from "react";
import { type Schemas, useApi } from "../../api/client";
import { Chip } from "../../components/FilterBar";
import { Answer } from "../../components/states";
import { count } from "../../lib/format";
import { hrefWith, setParams } from "../../lib/location";
import { CLEARED, FACETS, type Facet, useNarrowing } from "./asking";

const CHOICES = 30;

export function Filters({ waits }: { waits: boolean }) {
  const { asked, narrowed } = useNarrowing();
  const facets = useApi("/v1/events/facets", { ...asked, top: CHOICES }, { keep: true, enabled: !waits });
  return (
    <div className="card narrowing">
      <form className="row" action={(form) => setParams({ q: String(form.get("q")).trim() || null, cursor: null })}>
        <input
          key={asked.q}
          name="q"
          defaultValue={asked.q}
          aria-label="Search events"
          placeholder='event_type:"tool" AND agent_tool_name:"search_order"'
          className="mono"
          autoComplete="off"
          spellCheck={false}
        />
        <button type="submit" className="button primary">
          Search
        </button>
        <button type="button" className="button" popoverTarget="event-fields">
          Fields
        </button>
      </form>
      <div className="row">
        {(Object.keys(FACETS) as Facet[]).map((name) => (
          <Choice key={name} name={name} value={asked[name]} ranking={facets.data?.facets[name]} />
        ))}
        {asked.run && <Chip name="run" text={`Trajectory: ${asked.run}`} />}
        {narrowed && <a href={hrefWith(CLEARED)}>Clear all</a>}
        {facets.error && facets.error.status !== 400 && (
          <button type="button" className="link bad" onClick={() => facets.refetch()}>
            The choices could not be loaded. Try again
          </button>
        )}
      </div>
      <Fields />
    </div>
  );
}

function Choice({ name, value, ranking }: { name: Facet; value?: string | null; ranking?: Schemas["EventRanking"] }) {
  const options = ranking?.top.filter((each) => each.value) ?? [];
  const more = ranking?.remainder.values;
  return (
    <select
      aria-label={FACETS[name]}
      className={value ? "chosen" : undefined}
      title={value ?? undefined}
      value={value ?? ""}
      onChange={(event) => setParams({ [name]: event.target.value || null, cursor: null })}
    >
      <option value="">Any {name}</option>
      {value && <option value={value}>{`${FACETS[name]}: ${value}`}</option>}
      {options
        .filter((each) => each.value !== value)
        .map((each) => (
          <option key={each.value} value={each.value ?? ""}>{`${each.value} (${count(each.events)})`}</option>
        ))}
      {!!more && <option disabled>{`${count(more)} more: use the search box`}</option>}
    </select>
  );
}

function Fields() {
  return (
    <div id="event-fields" popover="auto" className="card stack">
      <p>
        Write <code>field:value</code> or free text, with <code>AND</code>, <code>OR</code>, <code>NOT</code>,
        parentheses and <code>*</code>.
      </p>
      <Answer to={useApi("/v1/events/fields", {})}>
        {({ fields }) => (
          <dl className="facts">
            {fields.map(({ name, description, values }) => (
              <Fragment key={name}>
                <dt className="mono">{name}</dt>
                <dd>{values?.length ? `${description}: ${values.join(", ")}` : description}</dd>
              </Fragment>
            ))}
          </dl>
        )}
      </Answer>
    </div>
  );
}
