// A list that is read a page at a time.

import { get } from "../api.js";
import { el, fill } from "../dom.js";
import { shortId } from "../format.js";
import { alertLine, button, handler } from "../widgets.js";

const PAGE = 25;

/** `row` builds an item's node, `frame` is the element around `list`, and `nothing` is shown if there are no items. */
export async function listing({ path, query, row, nothing, list = el("div.stack"), frame = list }) {
  const alert = alertLine();
  const more = button(
    "Show more",
    handler(alert, () => read(next)),
  );
  let next;
  let latest;

  async function read(after) {
    const mine = (latest = get(path, { ...query(), after, limit: PAGE }));
    const page = await mine;
    if (mine !== latest) return;
    if (!after) fill(list);
    list.append(...page.items.map(row));
    next = page.next;
    more.hidden = !next;
    frame.hidden = !list.firstChild;
    nothing.hidden = !frame.hidden;
  }

  await read();
  return { node: el("div.stack", alert, frame, nothing, el("div.row", more)), reload: handler(alert, () => read()) };
}

export const conversationLink = (id) => el("a", { href: `#/conversations/${id}` }, el("code", shortId(id)));
