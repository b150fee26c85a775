// What the jobs carry and do, where systems can share it.
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** 2 KB of JSON. The `*_id` values become 64-bit integers in the systems that can carry one. */
export const order = {
  order_id: "9007199254740993123",
  customer: { customer_id: "1234567890123456789", name: "Zoë Müller", address: { city: "Köln", zip: "50667" } },
  lines: Array.from({ length: 12 }, (_, i) => ({
    product_id: String(2n ** 62n + BigInt(i)),
    title: `Product number ${i}, "large"`,
    quantity: i + 1,
    price: { amount: 19.99, currency: "EUR" },
    tags: ["gift", "fragile"],
  })),
};

/** The handlers of the Node peers, each taking the job's data. */
export function peerHandlers({ ran, fail, started }) {
  class Report {
    doWork() {
      ran();
    }
  }
  return {
    noop: ran,
    unique: ran,
    limited: ran,
    fail,
    latency: started,
    echo: (value) => value,
    method: () => new Report().doWork(),
  };
}
