export { tracing, type Tracing, type TracingOptions } from "./tracing.js";
