type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `expectType(value).toBe<string>()` compiles only if that is exactly the value's type. `any` does not pass. */
export declare function expectType<Actual>(value: Actual): {
  toBe<Wanted>(...mismatch: Same<Actual, Wanted> extends true ? [] : [actual: Actual, wanted: Wanted]): void;
};
