import { Workflow } from "ts-sidekiq";

/** A workflow whose `perform` is `code`, with the instance as its first argument. */
export function workflow(code, options, name = "Flow") {
  return class extends Workflow(name, options) {
    perform(...args) {
      return code(this, ...args);
    }
  };
}
