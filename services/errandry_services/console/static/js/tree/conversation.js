import { html } from "../../vendor/preact.js";
export const ConversationTree = () => html`<p>ConversationTree</p>`;
