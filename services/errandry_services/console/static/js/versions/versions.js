import { html } from "../../vendor/preact.js";
export const Versions = () => html`<p>Versions</p>`;
