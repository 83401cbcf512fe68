import { html } from "../../vendor/preact.js";
export const Diff = () => html`<p>Diff</p>`;
