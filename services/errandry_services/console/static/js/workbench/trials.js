// Which trial conversation this browser has for each task. Its tabs share the trial, as they do the text.

import { path, post, remove } from "../api/requests.js";
import { forgetKept, keep, readKept, useKept } from "../ui/kept.js";

const REFUSALS = {
  invalid_inputs: "What was filled in does not fit the task's form as it is now. Fill it in anew, in a new trial.",
  invalid_task: "This text cannot be tried. See what is listed below the editor.",
};

const keptAs = (name) => `remembered/trial/${name}`;

/** The id of the task's trial, if it has one. */
export const useTrial = (name) => useKept(keptAs(name))[0];

export async function createTrial(text, { user, inputs }) {
  try {
    return await post("trials", { text, user, inputs });
  } catch (error) {
    throw REFUSALS[error.code] ? new Error(REFUSALS[error.code]) : error;
  }
}

export function deleteTrial(id) {
  forgetKept(`conversation/${id}/`);
  // Nobody waits for this. If it fails, the server deletes the trial once it is a week old.
  remove(path`conversations/${id}`).catch(() => {});
}

/** Deletes the task's trial, if it has one. The trial `id` takes its place, and its unsent message. */
export function replaceTrial(name, id) {
  const old = readKept(keptAs(name));
  const unsent = (trial) => `conversation/${trial}/user/message`;
  if (old && id) keep(unsent(id), readKept(unsent(old)));
  keep(keptAs(name), id);
  if (old && old !== id) deleteTrial(old);
}

export const endTrial = (name) => replaceTrial(name);
