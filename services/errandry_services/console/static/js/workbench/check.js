// Has the server check the text, whenever the typing pauses.

import { useEffect, useRef, useState } from "../../vendor/preact.js";
import { ask } from "../api/requests.js";
import { useLoad } from "../ui/loading.js";
import { readable, textAt } from "./document.js";

const PAUSE_MS = 350;

/** Empty if the text names none, as a base need not, or cannot be read. */
export const writtenName = (doc) => (doc ? textAt(doc, ["name_for_system"]).trim() : "");

export async function checkText(name, text) {
  if (!text.trim()) {
    return {
      diagnostics: [{ severity: "error", path: [], message: "The text is empty.", line: 1, column: 1 }],
      task: null,
    };
  }
  return ask("tasks/check", { text, name: writtenName(readable(text)) ? undefined : name });
}

export const errorsIn = (answer) => answer.diagnostics.filter(({ severity }) => severity === "error");

/**
 * `answer` is the check of this very text, and is undefined until it has come. `last` is the latest answer and `valid`
 * the latest with a task or a tree, whatever their text, so that what shows them does not blink at every key.
 */
export function useCheck(name, text) {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  const { data, error, reload } = useLoad(() => checkText(name, settled), [settled]);
  const seen = useRef({}).current;
  if (data) seen.last = data;
  if (data?.task || data?.tree) seen.valid = data;
  return { ...seen, ...(settled === text && { answer: data, error }), reload };
}
