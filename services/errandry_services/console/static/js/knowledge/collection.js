// One collection: its uploads, its documents and a trial search.

import { html, useEffect, useState } from "../../vendor/preact.js";
import { all, path } from "../api/requests.js";
import { address } from "../ui/address.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Alert, Empty, Heading } from "../ui/notices.js";
import { Documents } from "./documents.js";
import { isCollectionName, NAME_RULE } from "./names.js";
import { Search } from "./search.js";
import { Uploader } from "./uploader.js";

const WHILE_READING_MS = 1500;
const EVERY_MS = 15_000;

async function documentsOf(collection) {
  try {
    return await all(path`knowledge/${collection}/documents`);
  } catch (error) {
    if (error.code === "collection_not_found") return [];
    throw error;
  }
}

export const Page = ({ collection, query }) => html`
  <div class="page">
    <a href=${address(["knowledge"])}>All collections</a>
    <${Heading} title=${collection} />
    ${isCollectionName(collection)
      ? html`<${Collection} collection=${collection} query=${query} />`
      : html`<${Alert} error="No collection can have this name. ${NAME_RULE}" />`}
  </div>
`;

function Collection({ collection, query }) {
  const [isReading, setReading] = useState(false);
  const every = isReading ? WHILE_READING_MS : EVERY_MS;
  const found = useLoad(() => documentsOf(collection), [collection], { every });
  useEffect(() => setReading(Boolean(found.data?.some(({ status }) => status === "processing"))), [found.data]);

  const contents = (documents) =>
    documents.length
      ? html`
          <${Documents} documents=${documents} filter=${query.name ?? ""} onDeleted=${found.reload} />
          <${Search} collection=${collection} documents=${documents} asked=${query.q ?? ""} />
        `
      : html`<${Empty} title="No documents yet">The collection exists once it has one.<//>`;
  return html`
    <${Uploader} collection=${collection} onSent=${found.reload} />
    <${Loaded} from=${found}>${contents}<//>
  `;
}
