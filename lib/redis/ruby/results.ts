import { ADVANCE, FINISH, OPEN, WATCH } from "../results/lua.js";
import { NOW_MS, script, type Script } from "../script.js";

/** What the Ruby file runs on a dispatched job's record. The first argument names the function. */
export const RUBY_RESULTS: Script = script(
  "moves",
  `${[NOW_MS, OPEN, ADVANCE, FINISH, WATCH].map((lua) => lua.trim()).join("\n\n")}

local functions = { open = open, advance = advance, finish = finish, watch = watch }
return functions[ARGV[1]](unpack(ARGV, 2))`,
);
