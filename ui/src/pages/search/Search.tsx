import "./search.css";
import { useEffect, useState } from "react";
import { client } from "../../api/client";
import { FilterBar } from "../../components/FilterBar";
import { lazily } from "../../components/lazily";
import { Page } from "../../components/Page";
import { useFilters } from "../../lib/filters";
import { hrefWith, setParams, useParam } from "../../lib/location";
import { Examples } from "./Examples";
import { Results } from "./Results";

const Editor = lazily(() => import("../../editor/Editor"), <div className="editor" />); // results need not wait for it

export default function Search() {
  const q = useParam("q") ?? "";
  const { tenant } = useFilters().carried;
  const [text, setText] = useState(q);
  const [fault, setFault] = useState<string>();
  useEffect(() => setText(q), [q]);

  function submit(typed: string) {
    if (typed.trim() === q) client.invalidateQueries();
    setParams({ q: typed.trim() || null, cursor: null });
  }

  return (
    <Page title="Search" actions={<FilterBar />} className="search">
      <search className="card query">
        <div className="entry">
          <Editor value={text} tenant={tenant} onChange={setText} onSubmit={submit} onFault={setFault} />
          <button type="button" className="button primary" onClick={() => submit(text)}>
            Search
          </button>
        </div>
        <div className="hint small">
          <span className={fault ? "bad" : "muted"} aria-live="polite">
            {(fault ?? "`->` is the next step, `..>` any later one. Tools go in `( )` and conditions in `[ ]`.")
              .split("`")
              .map((piece, at) => (at % 2 ? <code key={at}>{piece}</code> : piece))}
          </span>
          {q && <a href={hrefWith({ q: null, cursor: null })}>Examples</a>}
        </div>
      </search>
      {q ? <Results q={q} /> : <Examples />}
    </Page>
  );
}
