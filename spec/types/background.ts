import {
  backgroundService,
  currentInteraction,
  enqueueOnSuccess,
  entity,
  interaction,
  type Jid,
  type JobRun,
} from "ts-sidekiq";
import { expectType } from "./expect.js";

class Invoice {
  readonly number: string = "a-1";
  readonly issuedAt = new Date();
  void(): void {}
}

class Receipt {
  readonly url = "";
  print(): void {}
}

class Customer {
  declare readonly id: number | undefined;
  declare static find: (id: number) => Promise<Customer | null>;

  submit(_invoice: Invoice, _terms: "net30" | "net60", _note?: string): void {}
  merge(_changes: { others: Customer[]; pair?: [Invoice | null, number] }): void {}
  async total(): Promise<number> {
    return 1;
  }
  remind(_when: Date): void {}
  file(_receipt: Receipt): void {}
  destroy(): void {}

  /** The service and its entities refer to each other. */
  async submitLater(invoice: Invoice) {
    await background(this).submit(invoice, "net30");
    return background.dispatch(this).total().wait();
  }
}

class Vip extends Customer {
  greet(): string {
    return "";
  }
}

const background = backgroundService(() => ({
  Customer: entity(Customer, {
    methods: ["submit", "merge", "total", "remind", "file"],
    id: (customer) => customer.id,
    find: (id) => Customer.find(id),
  }),
  Vip: entity(Vip, { methods: { greet: { queue: "vip" } }, id: (vip) => vip.id, find: () => new Vip() }),
  Invoice: entity(Invoice, {
    id: (invoice) => invoice.number,
    find: (id) => (expectType(id).toBe<string>(), undefined),
  }),
}));

declare const customer: Customer;
declare const invoice: Invoice;
declare const vip: Vip;

expectType(await background(customer).submit(invoice, "net30")).toBe<Jid | null>();
expectType(await background.dispatch(customer).total()).toBe<JobRun<number>>();
expectType(await customer.submitLater(invoice)).toBe<number>();
expectType(await background.dispatch(vip).greet().wait()).toBe<string>();
expectType(await background.attach<number>("jid").wait()).toBe<number>();
await background(vip).submit(invoice, "net60", "a note");
await background(customer, { queue: "low", in: "5m" }).merge({ others: [customer, vip], pair: [invoice, 1] });

// @ts-expect-error The method is not listed.
void background(customer).destroy();
// @ts-expect-error Only the subclass has it.
void background(customer).greet();
// @ts-expect-error The entity lists no methods.
void background(invoice);
// @ts-expect-error Not an entity.
void background(new Receipt());
// @ts-expect-error The wrong entity.
void background(customer).submit(customer, "net30");
// @ts-expect-error The wrong literal.
void background(customer).submit(invoice, "net90");
// @ts-expect-error A Date would arrive as a string.
void background(customer).remind(new Date());
// @ts-expect-error An instance that is not an entity.
void background(customer).file(new Receipt());
// @ts-expect-error Only a dispatch has a result.
void background(customer).total().wait();
// @ts-expect-error An option that acts in the worker.
void background(customer, { timeout: "1s" });

// @ts-expect-error No such method.
entity(Customer, { methods: ["sumbit"], id: () => 1, find: () => null });
// @ts-expect-error No such method.
entity(Customer, { methods: { sumbit: true }, id: () => 1, find: () => null });
// @ts-expect-error A field is not a method.
entity(Invoice, { methods: ["number"], id: () => 1, find: () => null });
// @ts-expect-error It finds another class.
entity(Customer, { id: () => 1, find: () => invoice });
// @ts-expect-error It takes another kind of id.
entity(Customer, { id: () => 1, find: (_id: string) => null });

expectType(await interaction("name", { user: 7, month: "May" }, async () => 1)).toBe<number>();
expectType(await interaction("name", () => "text")).toBe<string>();
expectType(currentInteraction()?.user).toBe<string | undefined>();
expectType(await enqueueOnSuccess(() => background.dispatch(customer).total())).toBe<JobRun<number>>();
// @ts-expect-error A user is an id or a name.
void interaction("name", { user: customer }, () => 1);
