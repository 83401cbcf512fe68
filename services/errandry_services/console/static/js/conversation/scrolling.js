// A box that stays scrolled to its end while its content grows, until the reader scrolls up.

import { useLayoutEffect, useMemo } from "../../vendor/preact.js";

const NEAR_PX = 24;

/** Give `node` as the `ref` of a box with one lasting child. `toEnd()` makes it follow again. */
export function useScroller(active = true) {
  const scroller = useMemo(() => {
    const node = { current: null };
    function toEnd() {
      scroller.follows = true;
      node.current?.scrollTo(0, node.current.scrollHeight);
    }
    return { node, toEnd };
  }, []);

  useLayoutEffect(() => {
    const box = scroller.node.current;
    if (!active) return;
    let lastTop = 0;
    function onScroll() {
      const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PX;
      scroller.follows = isAtEnd || (scroller.follows && box.scrollTop >= lastTop);
      lastTop = box.scrollTop;
    }
    const sizes = new ResizeObserver(() => scroller.follows && scroller.toEnd());
    for (const node of [box, box.firstElementChild]) sizes.observe(node);
    box.addEventListener("scroll", onScroll);
    scroller.toEnd();
    return () => {
      sizes.disconnect();
      box.removeEventListener("scroll", onScroll);
    };
  }, [active]);
  return scroller;
}
