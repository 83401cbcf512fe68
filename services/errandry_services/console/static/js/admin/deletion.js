import { html } from "../../vendor/preact.js";
export const DeleteConversation = () => html`<p>DeleteConversation</p>`;
export const DeleteUser = () => html`<p>DeleteUser</p>`;
