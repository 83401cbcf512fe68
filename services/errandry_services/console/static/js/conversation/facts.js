import { html } from "../../vendor/preact.js";
export const Facts = () => html`<p>Facts</p>`;
