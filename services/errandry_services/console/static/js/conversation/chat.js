import { html } from "../../vendor/preact.js";
export const Chat = () => html`<p>Chat</p>`;
