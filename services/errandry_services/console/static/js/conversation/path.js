import { html } from "../../vendor/preact.js";
export const Path = () => html`<p>Path</p>`;
