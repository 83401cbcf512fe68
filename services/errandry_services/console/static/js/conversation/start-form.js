import { html } from "../../vendor/preact.js";
export const StartForm = () => html`<p>StartForm</p>`;
