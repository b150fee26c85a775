import { configureInteractions, currentInteraction, interaction } from "ts-sidekiq";
import { everyItem, Interactions } from "#lib/interactions/reader.js";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";

export function setForTest(options) {
  configureInteractions(options);
  onCleanup(() => configureInteractions(Object.fromEntries(Object.keys(options).map((name) => [name, undefined]))));
}

/** Runs an interaction, and gives its key. */
export function record(name, action = async () => {}, details = {}) {
  return interaction(name, details, async () => {
    await action();
    return currentInteraction().key;
  });
}

export async function tasksOf(key, query) {
  const tasks = [];
  for await (const task of everyItem((page) => new Interactions().tasks(key, { ...query, ...page }))) tasks.push(task);
  return tasks;
}

/** Waits until so many of its tasks are in each state, and gives the record. */
export function reaches(key, counts) {
  return eventually(async () => {
    const found = await new Interactions().find(key);
    return Object.entries(counts).every(([state, count]) => found.tasks[state] === count) && found;
  });
}

export async function names(query) {
  return (await new Interactions().list(query)).items.map(({ name }) => name);
}
