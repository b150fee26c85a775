import { defineJob, float, remoteJob, type Int64, type JsonValue } from "ts-sidekiq";

/** A job that runs in Node and takes one T. */
const taking = <T>() => defineJob("Node", (_value: T) => {});

interface Order {
  id: number;
  status: "open" | "paid";
  lines: { sku: string; price: number }[];
  note?: string | null;
}
interface Tree {
  name: string;
  children: Tree[];
}
type UserId = string & { readonly brand: unique symbol };
type Cents = number & { readonly brand: unique symbol };
enum Plan {
  Free,
  Gold,
}
declare const order: Order;
declare const tree: Tree;
declare const json: JsonValue;
declare const metadata: Record<string, unknown>;

await taking<Order>().performAsync(order);
await taking<Tree>().performAsync(tree);
await taking<JsonValue>().performAsync(json);
await taking<UserId>().performAsync("u-1" as UserId);
await taking<Cents>().performAsync(5 as Cents);
await taking<Plan>().performAsync(Plan.Gold);
await taking<Record<string, number>>().performAsync({ a: 1 });
await taking<Record<string, unknown>>().performAsync({ ...metadata, order });
await taking<string[]>().performAsync(["a"] as const);
await taking<[string, number]>().performAsync(["a", 1]);
await taking<unknown>().performAsync({ list: [1, null, 2n] });
await taking<unknown>().performAsync(order);
await defineJob("Rest", (..._ids: number[]) => {}).performAsync(1, 2, 3);

// @ts-expect-error: not one of the statuses
await taking<Order>().performAsync({ ...order, status: "lost" });
// @ts-expect-error: a Date would arrive as a string
await taking<Date>().performAsync(new Date());
// @ts-expect-error: however deep it lies
await taking<{ list: { when: Date }[] }>().performAsync({ list: [{ when: new Date() }] });
// @ts-expect-error: a Map would arrive empty
await taking<Map<string, number>>().performAsync(new Map());
// @ts-expect-error: a Buffer would arrive as an object
await taking<Buffer>().performAsync(Buffer.from(""));
// @ts-expect-error: a function cannot travel
await taking<() => void>().performAsync(() => {});
// @ts-expect-error: nor can an instance's methods
await taking<URL>().performAsync(new URL("https://example.org"));

// An integer arrives as a bigint only beyond 2^53, so a handler must be ready for both.
await taking<Int64>().performAsync(1n);
await taking<{ id: Int64 }>().performAsync({ id: 1 });
await taking<Int64[] | null>().performAsync([1n, 2]);
// @ts-expect-error: 1n would arrive as 1
await taking<bigint>().performAsync(1n);
// @ts-expect-error: the same, beside a type that is not number
await taking<{ id: bigint | string }>().performAsync({ id: 1n });
// @ts-expect-error: a large one would not arrive as a number
await taking<number>().performAsync(1n);

// Ruby has one integer type, and tells it from Float.
const Ruby = remoteJob<(id: bigint, ratio: number) => void>("Ruby");
await Ruby.performAsync(1n, float(1));
// @ts-expect-error: a float is not an integer
await Ruby.performAsync(float(1), 1);
// @ts-expect-error: only a number can be marked
float("1");
