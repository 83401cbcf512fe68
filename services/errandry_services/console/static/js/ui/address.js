// Addresses are fragments, such as #/inbox?state=failed, so none of them reaches the server.

/** address(["inbox", id], {q: "Ana"}). Empty values are left out of the query. */
export function address(parts, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${parts.map(encodeURIComponent).join("/")}${search.size ? `?${search}` : ""}`;
}

/** `parts` is null if the address is malformed. */
export function currentAddress() {
  const [, path, search] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash);
  const query = Object.fromEntries(new URLSearchParams(search));
  try {
    return { parts: path.split("/").filter(Boolean).map(decodeURIComponent), query };
  } catch {
    return { parts: null, query };
  }
}

/** With `replace`, Back skips the address that is left. */
export function go(to, { replace } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  dispatchEvent(new Event("hashchange"));
}

/** Changes some of the query, and stays on the page. */
export function setQuery(changes, options) {
  const { parts, query } = currentAddress();
  go(address(parts, { ...query, ...changes }), options);
}
