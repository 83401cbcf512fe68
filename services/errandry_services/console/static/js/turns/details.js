import { html } from "../../vendor/preact.js";
export const TurnDetails = () => html`<p>TurnDetails</p>`;
