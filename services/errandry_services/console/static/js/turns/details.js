// One turn, for whoever looks after it: where the time and the tokens went, and what the model saw.

import { html } from "../../vendor/preact.js";
import { amount } from "../admin/money.js";
import { get, path } from "../api/requests.js";
import { between, duration, Moment, shortId } from "../ui/format.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Badge, Pairs } from "../ui/notices.js";
import { CopyButton } from "../ui/transfer.js";
import { Attempts } from "./attempts.js";
import { Disclosure } from "./disclosure.js";
import { FlowerLink } from "./flower.js";

export const TurnDetails = ({ turn }) => html`
  <${Disclosure} class="turn-details" summary=${html`Details of turn ${shortId(turn.id)}`}>
    <${Record} id=${turn.id} status=${turn.status} />
  <//>
`;

/** Read from the API, since a turn that was put together from events lacks some of its times. */
function Record({ id, status }) {
  const found = useLoad(() => get(path`turns/${id}`), [id, status]);
  return html`
    <div class="stack">
      <div class="row"><code>${id}</code><${CopyButton} text=${id}>Copy id<//></div>
      <${Loaded} from=${found}>
        ${(turn) => html`
          <${Figures} turn=${turn} />
          <${Pairs} pairs=${pairs(turn)} />
          <${FlowerLink} turn=${turn} />
          <${Disclosure} summary="Prompt and raw reply"><${Attempts} turnId=${id} /><//>
        `}
      <//>
    </div>
  `;
}

function Figures({ turn: { created_at, started_at, first_token_at, ended_at, usage, attempt } }) {
  const tokens = usage && `${usage.input_tokens.toLocaleString()} / ${usage.output_tokens.toLocaleString()}`;
  const figures = [
    ["Queued", duration(between(created_at, started_at))],
    ["First token after", duration(between(created_at, first_token_at))],
    ["Ended after", duration(between(created_at, ended_at))],
    ["Tokens in / out", tokens ?? "–"],
    ["Cost", !usage ? "–" : usage.cost ? `${amount(usage.cost)} ${usage.currency}` : "Not priced"],
    ["Attempts", attempt],
  ];
  const figure = ([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`;
  return html`<dl class="turn-figures">${figures.map(figure)}</dl>`;
}

function pairs(turn) {
  const { approval, draft, error, usage, task, task_version: version, model, reported_model: reported } = turn;
  const moment = (at) => at && html`<${Moment} at=${at} seconds />`;
  const json = (value) => html`<code>${JSON.stringify(value)}</code>`;
  const call = (one) => html`<code>${one.tool}</code> ${json(one.arguments)} <${Badge} status=${one.status} />`;
  const cached = usage?.cached_input_tokens;
  return [
    ["Status", html`<${Badge} status=${turn.status} /> ${turn.outcome && html`<${Badge} status=${turn.outcome} />`}`],
    ["Error", error && html`<code>${error.code}</code> ${error.detail}`],
    ["Created", moment(turn.created_at)],
    ["Started", moment(turn.started_at)],
    ["Ended", moment(turn.ended_at)],
    ["Task", task && html`${task}${version && html`, version <code>${version}</code>`}`],
    ["Model", reported && reported !== model ? `${model} (${reported})` : model],
    ["From the cache", cached > 0 && `${cached.toLocaleString()} of the tokens in`],
    ["Retry of", turn.retry_of && `Turn ${shortId(turn.retry_of)}`],
    ["Retried by", turn.retried_by && `Turn ${shortId(turn.retried_by)}`],
    ["Draft", draft && `Version ${draft.version}${draft.title ? `: ${draft.title}` : ""}`],
    ["Data", draft?.data && json(draft.data)],
    ["Facts", Object.keys(turn.facts).length > 0 && json(turn.facts)],
    ["Call", approval && call(approval)],
  ];
}
