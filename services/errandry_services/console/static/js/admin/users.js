import { html } from "../../vendor/preact.js";
export const Page = () => html`<p>Page</p>`;
