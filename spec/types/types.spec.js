import { typeCheck } from "../support/typescript.js";

// Each .ts file here is compiled and never run. A line that must not compile is marked with @ts-expect-error.
describe("the public types", () => {
  it("accept right calls and refuse wrong ones", () => typeCheck("spec/types"));
});
