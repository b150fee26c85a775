/** Thrown at the bad value, and given its path as the walk unwinds, so that good values pay for no path. */
export class Refusal extends Error {
  readonly steps: { holder: object; key: string | number }[] = [];

  constructor(
    message: string,
    readonly fault: "value" | "depth" | "size" = "value",
  ) {
    super(message);
  }

  /** `whole` names what was being encoded. */
  describe(whole: string = "the payload"): string {
    const steps = this.steps.toReversed();
    if (this.fault === "value") return `${pathOf(steps)} ${this.message}`;
    // A cycle shows itself as too deep or as too large, whichever limit it reaches first.
    const repeat = steps.findIndex((step, index) => steps.findIndex(({ holder }) => holder === step.holder) < index);
    if (repeat >= 0) {
      return `${pathOf(steps.slice(0, repeat))} is a cycle, referring to a value that contains it. Pass ids instead.`;
    }
    return this.fault === "size" ? `${whole} ${this.message}` : `${pathOf(steps.slice(0, 4))}… ${this.message}`;
  }
}

function pathOf(steps: readonly { key: string | number }[]): string {
  const parts = steps.map(({ key }) =>
    typeof key === "string" && /^[A-Za-z_$][\w$]{0,99}$/.test(key)
      ? `.${key}`
      : `[${JSON.stringify(typeof key === "string" ? key.slice(0, 100) : key)}]`,
  );
  return parts.join("").replace(/^\./, "") || "the value";
}
