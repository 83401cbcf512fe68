// The link from a turn to its Celery tasks.

import { html } from "../../vendor/preact.js";
import { get } from "../api/requests.js";
import { useKey } from "../ui/key.js";
import { useLoad } from "../ui/loading.js";
import { OutsideLink } from "../ui/notices.js";

/**
 * Flower's address has no parameter for a search, but it searches for `name:` followed by the whole of `name`.
 * A call's task is filed under the turn that follows it, so the turn that proposed it finds it by the approval's id.
 */
function tasksAddress(flowerUrl, { id, approval }) {
  const terms = [`llm ${id}`, `parser ${id}`, `tools ${id}`, ...(approval ? [`tools ${approval.id}`] : [])];
  return `${flowerUrl.replace(/\/+$/, "")}/tasks?name=${encodeURIComponent(terms.join(" OR name:"))}`;
}

/** Only an admin is told where Flower is. */
export function FlowerLink({ turn }) {
  const isAdmin = useKey().scopes.includes("admin");
  const { data: status } = useLoad(async () => (isAdmin ? get("status") : null), [isAdmin]);
  if (!status) return null;
  if (!status.flower_url) return html`<${NoFlower} />`;
  return html`<p><${OutsideLink} href=${tasksAddress(status.flower_url, turn)}>Its tasks in Flower<//></p>`;
}

export const NoFlower = () => html`<small>Set <code>ERRANDRY_FLOWER_URL</code> for a link to Flower.</small>`;
