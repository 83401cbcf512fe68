// Buttons that show a small drawing in place of their label.

import { html } from "../../vendor/preact.js";
import { Button } from "../ui/controls.js";

const THUMB = "M3 11h4v9H3zM7 11l4-8c2 0 3 1 2.5 3L13 9h6a2 2 0 0 1 2 2.5L19.5 18a2.5 2.5 0 0 1-2.5 2H7";
const DRAWINGS = {
  up: THUMB,
  down: THUMB,
  attach: "M17 7v9a5 5 0 0 1-10 0V6a3.5 3.5 0 0 1 7 0v10a2 2 0 0 1-4 0V7",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  remove: "M7 7l10 10M17 7L7 17",
};

export const IconButton = ({ icon, label, ...rest }) => html`
  <${Button} kind="chat-icon ${icon}" aria-label=${label} title=${label} ...${rest}>
    <svg viewBox="0 0 24 24" aria-hidden="true"><path d=${DRAWINGS[icon]} /></svg>
  <//>
`;
