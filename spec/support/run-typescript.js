// Behind `runTypeScript`: runs a program through the worker's own loader.
import { resolve } from "node:path";
import { importFile } from "#lib/cli/load-jobs.js";

await importFile(resolve(process.argv[2]));
