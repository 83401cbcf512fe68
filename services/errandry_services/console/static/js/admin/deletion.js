// Deleting a conversation or a user, after a confirmation that says what will go.

import { html, useState } from "../../vendor/preact.js";
import { all, path, remove } from "../api/requests.js";
import { Button } from "../ui/controls.js";
import { Confirmation, ConfirmedButton } from "../ui/dialog.js";
import { counted, shortId } from "../ui/format.js";
import { forgetKept } from "../ui/kept.js";
import { Loaded, useLoad } from "../ui/loading.js";

const CONTENTS = "messages, drafts, files, prompts, tool calls and the cases saved from them";
const AFTERWARDS =
  "This cannot be undone. A record of which tools were called is kept, with nothing that was said and no user's id.";

export function DeleteConversation({ record, onDeleted }) {
  const who = record.user?.name || record.user?.id;
  async function erase() {
    try {
      await remove(path`conversations/${record.id}`);
    } catch (error) {
      if (error.code !== "conversation_not_found") throw error; // Another tab or an earlier try has deleted it.
    }
    forgetKept(`conversation/${record.id}/`);
    onDeleted?.();
  }
  return html`
    <${ConfirmedButton} label="Delete conversation" title="Delete this conversation?" onConfirm=${erase}>
      <p>
        Conversation ${shortId(record.id)}${who && html` with <strong><bdi>${who}</bdi></strong>`} will be deleted,
        with its ${CONTENTS}. Its schedules end, and a reply that is under way stops.
      </p>
      <p>${AFTERWARDS}</p>
    <//>
  `;
}

/** What is stored under a user's id, and what deleting the user takes. */
export async function belongings(userId) {
  const [conversations, schedules] = await Promise.all(
    ["conversations", "schedules"].map((list) => all(list, { user_id: userId })),
  );
  return { conversations, schedules };
}

export const tally = ({ conversations, schedules }) =>
  `${counted(conversations.length, "conversation")} and ${counted(schedules.length, "schedule")}`;

/** `onDeleted` gets the API's answer: `{deleted, erasure_id}`. */
export function DeleteUser({ userId, onDeleted }) {
  const [asking, setAsking] = useState(false);
  return html`
    <${Button} kind="danger" onClick=${() => setAsking(true)}>Delete user<//>
    ${asking && html`<${UserConfirmation} userId=${userId} onDeleted=${onDeleted} onClose=${() => setAsking(false)} />`}
  `;
}

function UserConfirmation({ userId, onDeleted, onClose }) {
  const found = useLoad(() => belongings(userId), [userId]);
  async function erase() {
    const { conversations } = found.data ?? (await belongings(userId));
    // In the query, since a browser or a proxy would rewrite an id such as a/../b in a path.
    const answer = await remove(path`users?user_id=${userId}`);
    for (const { id } of conversations) forgetKept(`conversation/${id}/`);
    onDeleted?.(answer);
  }
  return html`
    <${Confirmation} title="Delete this user?" confirm="Delete user" onConfirm=${erase} onClose=${onClose}>
      <p>
        All that is stored about <strong class="user-id"><bdi>${userId}</bdi></strong> will be deleted: their
        schedules, and their conversations with all ${CONTENTS}.
      </p>
      <${Loaded} from=${found}>${(data) => html`<p class="warning">That is ${tally(data)}.</p>`}<//>
      <p>${AFTERWARDS}</p>
    <//>
  `;
}
