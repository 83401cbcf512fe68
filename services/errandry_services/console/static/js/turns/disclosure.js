// A part that is folded away. Its content exists only while it is open, so a long thread reads nothing for it.

import { html, useState } from "../../vendor/preact.js";

export function Disclosure({ summary, children, ...rest }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <details onToggle=${(event) => setOpen(event.currentTarget.open)} ...${rest}>
      <summary>${summary}</summary>
      ${isOpen && children}
    </details>
  `;
}
