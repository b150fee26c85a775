import type { Connection } from "../connection.js";

/** The members of a set of any size. */
export async function members(connection: Connection, key: string): Promise<string[]> {
  const found = new Set<string>();
  let cursor = "0";
  do {
    const [next, some] = await connection.call<[string, string[]]>(["SSCAN", key, cursor, "COUNT", "1000"]);
    for (const member of some) found.add(member);
    cursor = next;
  } while (cursor !== "0");
  return [...found];
}
