import type { Effect } from "../effects.js";
import { addTasks, updateTasks } from "./tasks.js";

/** An effect as a script of its own. It swallows its errors, since it shares a pipeline with a push that must not fail. */
function alone({ routine }: Effect): string {
  return `pcall(${routine.lua}, nil, unpack(ARGV))`;
}

export const RUBY_ADD_TASKS = alone(addTasks("", "", "", ""));
export const RUBY_UPDATE_TASKS = alone(updateTasks("", "", ""));
