import { addTasks, updateTasks } from "../interactions/tasks.js";
import { ADVANCE, FINISH, OPEN, WATCH } from "../results/lua.js";
import { NOW_MS, script, type Script } from "../script.js";

/** The one script of the Ruby file, for dispatched jobs and for tasks. The first argument names the function. */
export const RUBY_RECORDS: Script = script(
  "moves",
  `${[NOW_MS, OPEN, ADVANCE, FINISH, WATCH].map((lua) => lua.trim()).join("\n\n")}

local add_tasks = ${addTasks("", "", "", "").routine.lua}

local update_tasks = ${updateTasks("", "", "").routine.lua}

local on_record = ({ open = open, advance = advance, finish = finish, watch = watch })[ARGV[1]]
if on_record then return on_record(unpack(ARGV, 2)) end
-- A task shares a pipeline with a push, which must not fail for it.
pcall(ARGV[1] == 'add_tasks' and add_tasks or update_tasks, nil, unpack(ARGV, 2))`,
);
