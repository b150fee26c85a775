import { link } from "../ui/html.js";
import { card, empty } from "../ui/parts.js";
import { Refusal, type View } from "../visit.js";

export function problemView(error: Error): { view: View; status: Refusal["status"] | 500 | 503 } {
  const view = (title: string, message: string): View => ({
    title,
    body: card(undefined, empty("failures", message, link("./", "Go to the overview"))),
  });
  if (error instanceof Refusal)
    return {
      status: error.status,
      view: view(error.status === 404 ? "Not found" : "That cannot be done", error.message),
    };
  if (error.name === "RedisError") return { status: 503, view: view("Trouble with Redis", error.message) };
  return { status: 500, view: view("Something went wrong", "The server's log has the error.") };
}
