import { html } from "../../vendor/preact.js";
export const SaveCase = () => html`<p>SaveCase</p>`;
