// Which view each address shows. Addresses are fragments, so none of them reaches the server.

import { approvalsView } from "./admin/approvals.js";
import { conversationsView } from "./admin/conversations.js";
import { failuresView } from "./admin/failures.js";
import { inspectorView } from "./admin/inspector.js";
import { statusView } from "./admin/status.js";
import { Problem } from "./api.js";
import { formView } from "./playground/form.js";
import { pickerView } from "./playground/picker.js";
import { workspaceView } from "./playground/workspace.js";

export const SECTIONS = [
  { label: "Playground", href: "#/", scope: "use" },
  { label: "Conversations", href: "#/conversations", scope: "admin" },
  { label: "Approvals", href: "#/approvals", scope: "admin" },
  { label: "Failed turns", href: "#/failures", scope: "admin" },
  { label: "Status", href: "#/status", scope: "admin" },
];
const [playground, conversations, approvals, failures, status] = SECTIONS;

// A view takes `{name, key, signal}` and gives a promise of its node. `signal` aborts when the user leaves it.
const ROUTES = [
  [/^(?:#\/?)?$/, playground, pickerView],
  [/^#\/tasks\/([^/]+)$/, playground, formView],
  [/^#\/chat\/([\w-]+)$/, playground, workspaceView],
  [/^#\/conversations$/, conversations, conversationsView],
  [/^#\/conversations\/([\w-]+)$/, conversations, inspectorView],
  [/^#\/approvals$/, approvals, approvalsView],
  [/^#\/failures$/, failures, failuresView],
  [/^#\/status$/, status, statusView],
];

export function route(hash, key) {
  for (const [pattern, section, view] of ROUTES) {
    const match = pattern.exec(hash);
    if (!match) continue;
    if (key.scopes.includes(section.scope)) return { section, view, name: decodeURIComponent(match[1] ?? "") };
    throw new Problem({ status: 403, detail: `This page needs a key with the scope ${section.scope}.` });
  }
  throw new Problem({ status: 404, detail: "The console has no page at this address." });
}
