import { html } from "../../vendor/preact.js";
export const Draft = () => html`<p>Draft</p>`;
