// A task's text: the published one, and the changes to it that this browser keeps.

import { useEffect, useLayoutEffect } from "../../vendor/preact.js";
import { get, path } from "../api/requests.js";
import { keep, keptNames, readKept, useKept } from "../ui/kept.js";
import { useLoad } from "../ui/loading.js";

const LOOK_EVERY_MS = 5000;

/** What is kept is `{text, base}`. `base` is the `{text, revision}` that was edited, or null for a new task. */
const keptAs = (name) => `task/${name}/text`;

export const unpublishedNames = () =>
  keptNames("task/").flatMap((kept) => /^task\/([^/]+)\/text$/.exec(kept)?.[1] ?? []);

export const unpublished = (name) => readKept(keptAs(name));

export const beginTask = (name, text) => keep(keptAs(name), { text, base: null });

/** An editor has one kind of line break, so with any other the first key would change every line. */
const withPlainBreaks = (text) => text.replace(/\r\n?/g, "\n");

/** A TaskText, or null if there is no such task. */
export async function publishedText(name) {
  try {
    const found = await get(path`tasks/${name}/text`);
    return { ...found, text: withPlainBreaks(found.text) };
  } catch (error) {
    if (error.code === "task_not_found") return null;
    throw error;
  }
}

const baseOf = (published) => (published ? { text: published.text, revision: published.revision } : null);

/** `text` is undefined until it is loaded, and if there is no such task. */
export function useTaskText(name) {
  const load = useLoad(() => publishedText(name), [name], { every: LOOK_EVERY_MS });
  const [kept, setKept] = useKept(keptAs(name));
  const published = load.data;
  const base = kept ? kept.base : baseOf(published);

  // Only a fresh answer shows that the changes are published: another tab may know of a later revision than this one.
  useLayoutEffect(() => {
    if (published && unpublished(name)?.text === published.text) setKept(undefined);
  }, [load.loadedAt]);
  // Another tab may just have published, or merged.
  useEffect(() => void (load.loadedAt && load.reload()), [kept?.base?.revision, !kept]);

  return {
    name,
    load,
    published,
    base,
    text: (kept ?? published)?.text,
    isChanged: Boolean(kept),
    isStale: published !== undefined && base?.revision !== published?.revision && kept.text !== published?.text,
    /** Takes a text, or a function of the present one. */
    edit(change) {
      const old = unpublished(name) ?? { text: published.text, base: baseOf(published) };
      const text = withPlainBreaks(typeof change === "function" ? change(old.text) : change);
      const isAsPublished = text === old.base?.text && old.base.revision === published?.revision;
      setKept(isAsPublished ? undefined : { text, base: old.base });
    },
    /** From now on, `text` counts as a change to the TaskText `onto`. */
    rebase: (text, onto) => setKept(text === onto?.text ? undefined : { text, base: baseOf(onto) }),
    discard: () => setKept(undefined),
  };
}
