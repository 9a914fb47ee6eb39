import { useEffect, useRef } from "react";
import { locked } from "../api/client";
import { Badge } from "../components/Badge";
import { Boundary } from "../components/Boundary";
import { Page } from "../components/Page";
import { Empty } from "../components/states";
import { TopBar } from "../components/TopBar";
import { useFilters } from "../lib/filters";
import { href, type Params, useLocation } from "../lib/location";
import { PAGES } from "./pages";
import { TokenPrompt } from "./TokenPrompt";

export function App() {
  const { path } = useLocation();
  const filters = useFilters();
  const entry = path === "/" ? PAGES[0] : PAGES.find((each) => each.path === path);
  // A run's URL has no filters (its tenant names the run), so the links keep those of the page that led to it.
  const earlier = useRef<Params>({});
  const carried = entry?.under ? earlier.current : filters.carried;
  useEffect(() => {
    earlier.current = carried;
  });
  const Shown = locked.use() ? TokenPrompt : (entry?.page ?? NoSuchPage);
  useEffect(() => void (path && scrollTo(0, 0)), [path]);
  return (
    <>
      <TopBar home={href("/", carried)}>
        <nav aria-label="Pages">
          {PAGES.filter((each) => each.label).map((each) => (
            <a
              key={each.path}
              href={href(each.path, carried)}
              aria-current={each.path === (entry?.under ?? entry?.path) ? "page" : undefined}
            >
              {each.label}
            </a>
          ))}
        </nav>
        {"demo" in document.body.dataset && (
          <Badge tone="warn" title="footfall demo made these up. No model or person did this work.">
            Generated sample runs
          </Badge>
        )}
      </TopBar>
      <main>
        <Boundary key={path}>
          <Shown />
        </Boundary>
      </main>
    </>
  );
}

function NoSuchPage() {
  return (
    <Page title="No such page">
      <Empty title="Nothing is at this address">
        <a href={href("/")}>Go to the first page</a>
      </Empty>
    </Page>
  );
}
