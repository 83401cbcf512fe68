// Which trial conversation this tab has for each task. It outlasts a reload, and goes at sign-out.

import { path, post, remove } from "../api/requests.js";
import { forgetKept } from "../ui/kept.js";

const REFUSALS = {
  invalid_inputs: "What was filled in does not fit the task's form as it is now. Fill it in anew, in a new trial.",
  invalid_task: "This text cannot be tried. See what is listed below the editor.",
};

const itemOf = (name) => `errandry.trial ${name}`;

export const trialOf = (name) => sessionStorage.getItem(itemOf(name));

export async function createTrial(text, { user, inputs }) {
  try {
    return await post("trials", { text, user, inputs });
  } catch (error) {
    throw REFUSALS[error.code] ? new Error(REFUSALS[error.code]) : error;
  }
}

export function deleteTrial(id) {
  forgetKept(`conversation/${id}/`);
  // Nobody waits for this. If it fails, the trial is only one more conversation for retention to delete.
  remove(path`conversations/${id}`).catch(() => {});
}

/** Deletes the task's trial, if it has one. */
export function endTrial(name) {
  if (trialOf(name)) deleteTrial(trialOf(name));
  sessionStorage.removeItem(itemOf(name));
}

export function replaceTrial(name, id) {
  if (id !== trialOf(name)) endTrial(name);
  sessionStorage.setItem(itemOf(name), id);
}
