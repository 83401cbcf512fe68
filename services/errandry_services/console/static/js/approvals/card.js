import { html } from "../../vendor/preact.js";
export const ApprovalCard = () => html`<p>ApprovalCard</p>`;
