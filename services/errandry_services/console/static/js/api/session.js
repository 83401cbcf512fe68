// The API key. It lives in this tab's sessionStorage, and travels only in the Authorization header.

const ITEM = "errandry.key";

export const storedKey = () => sessionStorage.getItem(ITEM);

export function signIn(key) {
  sessionStorage.setItem(ITEM, key);
  dispatchEvent(new CustomEvent("sessionchange"));
}

export function signOut(reason) {
  if (!storedKey()) return;
  sessionStorage.clear();
  dispatchEvent(new CustomEvent("sessionchange", { detail: reason }));
}
