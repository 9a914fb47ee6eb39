import { type ComponentType, type ReactNode, useEffect, useState } from "react";

/** A module's default export, loaded when first shown. React's `lazy` would keep its fallback up for 300 ms. */
export function lazily<Props extends object>(
  load: () => Promise<{ default: ComponentType<Props> }>,
  fallback: ReactNode,
): ComponentType<Props> {
  let loaded: { default: ComponentType<Props> } | undefined;
  return function Lazily(props) {
    const [module, setModule] = useState(loaded);
    useEffect(() => {
      load().then(
        (found) => {
          loaded = found;
          setModule(found);
        },
        (error) =>
          setModule(() => {
            throw error; // to the nearest error boundary
          }),
      );
    }, []);
    return module ? <module.default {...props} /> : fallback;
  };
}
