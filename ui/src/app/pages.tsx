import type { ComponentType } from "react";
import { lazily } from "../components/lazily";
import { Loading } from "../components/states";

type Entry = {
  path: string;
  page: ComponentType; // a module's default export, loaded when first shown
  label?: string; // its link in the top bar
  under?: string; // without a label: the link that is lit instead
};

const page = (load: () => Promise<{ default: ComponentType }>) => lazily(load, <Loading />);

/** The top bar follows this order. A URL without a path opens the first. */
export const PAGES: Entry[] = [
  { path: "/overview", label: "Overview", page: page(() => import("../pages/overview/Overview")) },
  { path: "/search", label: "Search", page: page(() => import("../pages/search/Search")) },
  { path: "/runs", label: "Runs", page: page(() => import("../pages/runs/Runs")) },
  { path: "/run", under: "/runs", page: page(() => import("../pages/run/Run")) },
  { path: "/compare", under: "/runs", page: page(() => import("../pages/compare/Compare")) },
  { path: "/radar", label: "Radar", page: page(() => import("../pages/radar/Radar")) },
  { path: "/features", label: "Features", page: page(() => import("../pages/features/Features")) },
];
