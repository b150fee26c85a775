// Behind `runTypeScript`. With jiti's own command, a program that stops at an await that never settles would exit 0.
import { createJiti } from "jiti";

await createJiti(import.meta.url).import(process.argv[2]);
