/** Lets one loop sleep until something happens, or until a time is up. A wake-up that finds nobody asleep is dropped. */
export class Latch {
  #release: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  wait(milliseconds?: number): Promise<void> {
    return new Promise((resolve) => {
      this.#release = resolve;
      if (milliseconds !== undefined) this.#timer = setTimeout(this.wake, milliseconds);
    });
  }

  readonly wake = (): void => {
    clearTimeout(this.#timer);
    this.#release?.();
    this.#release = this.#timer = undefined;
  };
}
