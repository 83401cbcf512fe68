// What a task can name: the tenant's tools, collections and other tasks.

import { all } from "../api/requests.js";
import { useLoad } from "../ui/loading.js";

export const listTasks = () => all("tasks", { with_bases: true });

async function load(name) {
  const [tools, collections, tasks] = await Promise.all([all("tools"), all("knowledge"), listTasks()]);
  const others = tasks.filter((task) => task.name !== name);
  const titled = (task) => ({ value: task.name, label: task.title });
  return {
    tools: tools.map((tool) => ({ value: tool.name, label: tool.name, hint: tool.description })),
    collections: collections.map((collection) => ({ value: collection.name, label: collection.name })),
    tasks: others.filter((task) => !task.is_base && !task.tasks.length).map(titled),
    bases: others.map(titled),
  };
}

export const useOptions = (name) => useLoad(() => load(name), [name]);
