// Which page each address shows. A page's code is fetched when it is first opened.

const section = (label, href, scope, pages) => ({ label, href, scope, pages });

// A page is a module with the component `Page`. It gets each `:name` of its pattern, and `query`.
export const SECTIONS = [
  section("Playground", "#/", "use", {
    "": "playground/home",
    "tasks/:name": "playground/start",
    "chat/:id": "playground/chat",
  }),
  section("Workbench", "#/workbench", "tasks", { workbench: "workbench/home", "workbench/:name": "workbench/task" }),
  section("Inbox", "#/inbox", "use", { inbox: "inbox/list", "inbox/:id": "inbox/thread" }),
  section("Knowledge", "#/knowledge", "tasks", {
    knowledge: "knowledge/collections",
    "knowledge/:collection": "knowledge/collection",
  }),
  section("Usage", "#/usage", "admin", { usage: "admin/usage" }),
  section("Users", "#/users", "admin", { users: "admin/users" }),
  section("Status", "#/status", "admin", { status: "admin/status" }),
];

/** `{section, module, values}`, or null. */
export function route(parts) {
  for (const section of SECTIONS) {
    for (const [pattern, module] of Object.entries(section.pages)) {
      const names = pattern.split("/").filter(Boolean);
      if (names.length !== parts?.length) continue;
      if (!names.every((name, place) => name.startsWith(":") || name === parts[place])) continue;
      const values = names.flatMap((name, place) => (name.startsWith(":") ? [[name.slice(1), parts[place]]] : []));
      return { section, module, values: Object.fromEntries(values) };
    }
  }
  return null;
}
