// One chat through OpenAI's client for Node. It prints what it was told, as JSON.
import OpenAI from "openai";

const [model, first] = process.argv.slice(2);
let losesAnswer = true;
const client = new OpenAI({
  // The first answer never arrives, so the client retries by itself.
  fetch: async (url, init) => {
    const response = await fetch(url, init);
    if (!losesAnswer) return response;
    losesAnswer = false;
    throw new TypeError("fetch failed");
  },
});

const messages = [{ role: "user", content: first }];
const asked = await client.chat.completions.create({ model, messages });
messages.push(asked.choices[0].message, { role: "user", content: "Ana" });
const drafted = await client.chat.completions.stream({ model, messages, stream_options: { include_usage: true } }).finalChatCompletion();
messages.push(drafted.choices[0].message, { role: "user", content: "Shorter" });
const failed = await client.chat.completions.stream({ model, messages }).finalContent().catch((error) => error.code);
const unknown = await client.models.retrieve("nothing").catch((error) => error.status);

const replies = [asked, drafted].map((completion) => completion.choices[0].message.content);
console.log(JSON.stringify({ replies, hasUsage: drafted.usage.total_tokens > 0, failed, unknown, ...asked.errandry }));
