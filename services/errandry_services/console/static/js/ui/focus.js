// Keeps the keyboard's place when the control that was just used goes away.

import { useLayoutEffect } from "../../vendor/preact.js";

/** Calls `refocus` if drawing the component has removed what had the focus inside the element `ref`. */
export function useFocusFallback(ref, refocus) {
  const focused = ref.current?.contains(document.activeElement) ? document.activeElement : null;
  useLayoutEffect(() => {
    if (focused && !focused.isConnected && document.activeElement === document.body) refocus();
  });
}
