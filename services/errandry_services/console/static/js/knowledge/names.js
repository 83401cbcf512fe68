// What a collection may be called, and where its documents are.

import { path } from "../api/requests.js";

export const NAME_RULE =
  "Use up to 100 letters, digits, _, - and dots, with no spaces. Begin with a letter or a digit.";

/** The gateway's own pattern, whose \w takes the letters of every script. */
export const isCollectionName = (name) => /^(?![.-])[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}.-]{1,100}$/u.test(name);

export const documentPath = (collection, name) => path`knowledge/${collection}/documents/${name}`;
