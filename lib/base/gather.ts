/** Small enough that Redis does not stall on one batch. */
const MOST = 1_000;

interface Asked<Item, Answer> {
  readonly item: Item;
  readonly resolve: (answer: Answer) => void;
  readonly reject: (error: unknown) => void;
}

/** From a function over many items, makes one over a single item. The calls of one tick share a call to `askAll`. */
export function gather<Item, Answer>(askAll: (items: Item[]) => Promise<Answer[]>): (item: Item) => Promise<Answer> {
  let asked: Asked<Item, Answer>[] = [];

  function flush(): void {
    const batch = asked;
    if (batch.length === 0) return;
    asked = [];
    askAll(batch.map(({ item }) => item)).then(
      (answers) => batch.forEach(({ resolve }, index) => resolve(answers[index] as Answer)),
      (error: unknown) => batch.forEach(({ reject }) => reject(error)),
    );
  }

  return (item) =>
    new Promise((resolve, reject) => {
      const count = asked.push({ item, resolve, reject });
      if (count === 1) process.nextTick(flush);
      else if (count === MOST) flush();
    });
}
