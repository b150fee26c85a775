import { actionMailer, activeJob, globalId, keywords, type GlobalId, type Keywords } from "ts-sidekiq";
import { expectType } from "./expect.js";

const user = globalId("gid://shop/User/7");
const Welcome =
  activeJob<(user: GlobalId, at: Date, options: Keywords<{ plan: string; tags?: string[] }>) => void>("WelcomeJob");

expectType(await Welcome.performAsync(user, new Date(), keywords({ plan: "gold", tags: ["a"] }))).toBe<string | null>();
// @ts-expect-error: a string is not a record
await Welcome.performAsync("gid://shop/User/7", new Date(), keywords({ plan: "gold" }));
// @ts-expect-error: an object is a hash, not keywords
await Welcome.performAsync(user, new Date(), { plan: "gold" });
// @ts-expect-error: the keyword has another type
await Welcome.performAsync(user, new Date(), keywords({ plan: 1 }));
// @ts-expect-error: Active Job cannot carry a Map
await activeJob<(rows: Map<string, number>) => void>("RowsJob").performAsync(new Map());

const Invite = actionMailer<(user: GlobalId, kind: symbol) => void>("UserMailer", "invite");
await Invite.with({ inviter: user }).deliverLater(user, Symbol.for("trial"));
// @ts-expect-error: an argument is missing
await Invite.deliverLater(user);
