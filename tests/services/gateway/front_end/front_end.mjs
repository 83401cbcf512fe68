// A front end with no screen. Each line read is one run of the real AG-UI client; each line written is what came of it.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const agents = new Map();
for await (const line of createInterface({ input: process.stdin })) {
  const { tab, url, key, threadId, state, say, abortAt, ...parameters } = JSON.parse(line);
  if (!agents.has(tab)) {
    agents.set(tab, new HttpAgent({ url, threadId, initialState: state, headers: { Authorization: `Bearer ${key}` } }));
  }
  const agent = agents.get(tab);
  if (say) agent.addMessage({ id: crypto.randomUUID(), role: "user", content: say });

  const events = [];
  const warnings = [];
  console.warn = console.error = (...words) => warnings.push(words.join(" "));
  const onEvent = ({ event }) => {
    events.push(event);
    console.log(JSON.stringify({ event }));
    if (event.type === abortAt) agent.abortRun();
  };
  await agent.runAgent(parameters, { onEvent }).catch((error) => warnings.push(String(error)));
  const { messages, pendingInterrupts: interrupts } = agent;
  console.log(JSON.stringify({ events, warnings, messages, interrupts, state: agent.state }));
}
