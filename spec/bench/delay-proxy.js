// Adds a millisecond to each reply of the Redis on the given port, and prints its own URL.
import { startProxy } from "../support/proxy.js";

const proxy = await startProxy({ port: Number(process.argv[2]) });
proxy.delay(1);
console.log(proxy.url);
