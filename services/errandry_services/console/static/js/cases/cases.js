import { html } from "../../vendor/preact.js";
export const Cases = () => html`<p>Cases</p>`;
