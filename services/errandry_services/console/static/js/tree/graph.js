import { html } from "../../vendor/preact.js";
export const TreeGraph = () => html`<p>TreeGraph</p>`;
