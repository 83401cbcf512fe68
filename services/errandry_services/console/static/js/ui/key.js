// Who is signed in.

import { createContext, useContext } from "../../vendor/preact.js";

export const KeyContext = createContext(null);

/** What GET /v1/key says: `{tenant, name, scopes}`. */
export const useKey = () => useContext(KeyContext);
