import assert from "node:assert/strict";
import { bareDriver, parseReply } from "#lib/redis/bare-driver.js";
import { Connection } from "#lib/redis/connection.js";
import { resolveSettings } from "#lib/redis/settings.js";
import { onCleanup } from "../support/cleanup.js";
import { useRedis } from "../support/redis.js";

describe("the bare driver", () => {
  const redis = useRedis({ configure: false });

  it("reads a reply only once all of it has come, wherever it is split", () => {
    const bytes = Buffer.from("*5\r\n:-7\r\n$5\r\né\r\n!\r\n$-1\r\n*2\r\n+OK\r\n*0\r\n$0\r\n\r\n");
    for (let end = 0; end < bytes.length; end++) assert.equal(parseReply(bytes.subarray(0, end), 0), undefined);
    assert.deepEqual(parseReply(bytes, 0), [[-7, "é\r\n!", null, ["OK", []], ""], bytes.length]);
    assert.match(parseReply(Buffer.from("HTTP/1.1 400 Bad Request\r\n"), 0)[0].message, /not Redis's/);
  });

  it("pairs replies with their calls, tells a refusal from a fault, and connects again", async () => {
    const connection = new Connection(resolveSettings({ url: redis.url }), bareDriver);
    onCleanup(() => connection.close());
    const long = "é".repeat(100_000);
    const calls = [["ECHO", long], ["NOPE"], ["ECHO", "b"]].map((args) =>
      connection.call(args).catch(({ fault }) => fault),
    );
    assert.deepEqual(await Promise.all(calls), [long, "refused", "b"]);

    const blocked = assert.rejects(connection.call(["BLPOP", "nothing", "0"]), {
      fault: "unavailable",
      mayHaveRun: true,
    });
    await redis.restart();
    await blocked;
    assert.equal(await connection.call(["PING"]), "PONG");
  });
});
