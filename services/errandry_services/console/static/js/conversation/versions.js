// Which draft the pane shows, and which others it offers.

export const UNFINISHED = "unfinished";

/**
 * `current` is the serving task's latest version, which an edit follows and the model works from. `offered` is newest
 * first, and begins with the text of a turn that broke off, unless a version has been written since.
 */
export function versionsOf({ drafts, turns, serving, chosenVersion }) {
  const stored = [...drafts.values()].sort((a, b) => b.version - a.version);
  const current = stored.find(({ task }) => task === serving);
  const broken = [...turns.values()].find(({ partial, task }) => partial?.text && task === serving);
  const isLater = broken && !(current && new Date(current.created_at) > new Date(broken.ended_at));
  const unfinished = isLater ? { ...broken.partial, version: UNFINISHED, task: serving } : null;
  const offered = unfinished ? [unfinished, ...stored] : stored;
  const shown = offered.find(({ version }) => version === chosenVersion) ?? unfinished ?? current ?? stored[0];
  return { offered, current, shown };
}
