// What kind of task this is, and whether it has unpublished changes.

import { html } from "../../vendor/preact.js";
import { Badge } from "../ui/notices.js";

/** `published` is a listed task or a TaskText, null if there is none, or undefined if that is not known. */
export const Badges = ({ published, isChanged }) => html`
  ${published?.is_base && html`<${Badge}>Base<//>`}
  ${published?.tasks?.length > 0 && html`<${Badge}>Assistant<//>`}
  ${published?.in_folder && html`<${Badge}>From a file<//>`}
  ${published?.hides_file && html`<${Badge}>Hides a file's task<//>`}
  ${isChanged && html`<${Badge} tone="warn">${published === null ? "Not published yet" : "Unpublished changes"}<//>`}
`;
