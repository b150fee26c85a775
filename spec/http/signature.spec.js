import assert from "node:assert/strict";
import { createHmac, createSecretKey } from "node:crypto";
import { verifyWebhook, WebhookVerificationError } from "ts-sidekiq";
import { signatureHeaders } from "#lib/http/signature.js";
import { newSecret } from "./receiver.js";

// The example that Standard Webhooks' own libraries are tested against.
const KNOWN = {
  key: "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
  body: '{"test": 2432232314}',
  headers: {
    "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
    "webhook-timestamp": "1614265330",
    "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
  },
};

describe("signatures", () => {
  const secret = newSecret();

  function signed(body, { age = 0, timestamp = String(Math.floor(Date.now() / 1000) - age) } = {}) {
    const hmac = createHmac("sha256", Buffer.from(secret.slice(6), "base64")).update(`id.${timestamp}.${body}`);
    return { "webhook-id": "id", "webhook-timestamp": timestamp, "webhook-signature": `v1,${hmac.digest("base64")}` };
  }
  const refuses = (body, headers, pattern, options = { secret }) =>
    assert.throws(
      () => verifyWebhook(body, headers, options),
      (error) => error instanceof WebhookVerificationError && pattern.test(error.message),
    );

  it("signs and verifies the standard's example", () => {
    const key = createSecretKey(KNOWN.key, "base64");
    assert.deepEqual(signatureHeaders([key], KNOWN.headers["webhook-id"], 1614265330_999, KNOWN.body), KNOWN.headers);
    for (const given of [KNOWN.key, `whsec_${KNOWN.key}`, `whsec_${KNOWN.key}\r\n`])
      assert.deepEqual(verifyWebhook(KNOWN.body, KNOWN.headers, { secret: given, tolerance: "99999d" }), {
        test: 2432232314,
      });
  });

  it("takes text or bytes, and headers of any kind and case", () => {
    const body = '{"name":"Zoë","id":9007199254740993}';
    const shouted = Object.fromEntries(
      Object.entries(signed(body)).map(([name, value]) => [name.toUpperCase(), [value]]),
    );
    for (const headers of [signed(body), new Headers(signed(body)), shouted]) {
      for (const form of [body, Buffer.from(body), new TextEncoder().encode(body)])
        assert.deepEqual(verifyWebhook(form, headers, { secret }), { name: "Zoë", id: 9007199254740993n });
    }
    assert.equal(verifyWebhook("", signed(""), { secret }), undefined);
  });

  it("needs only one of several signatures and secrets to match", () => {
    const headers = signed("1");
    headers["webhook-signature"] = `v1a,AAAA v1,short nonsense ${headers["webhook-signature"]}`;
    assert.equal(verifyWebhook("1", headers, { secret: [newSecret(), secret] }), 1);
  });

  it("refuses a change to anything that is signed", () => {
    const headers = signed("1");
    refuses("2", headers, /does not match/);
    refuses("1", headers, /does not match/, { secret: newSecret() });
    refuses("1", { ...headers, "webhook-id": "other" }, /does not match/);
    refuses("1", { ...headers, "webhook-timestamp": String(headers["webhook-timestamp"] - 1) }, /does not match/);
    refuses(
      "1",
      { ...headers, "webhook-signature": headers["webhook-signature"].replace("v1", "v2") },
      /does not match/,
    );
    for (const name of Object.keys(headers))
      refuses("1", { ...headers, [name]: undefined }, new RegExp(`no ${name} header`));
  });

  it("refuses a timestamp that is old, far ahead or no number", () => {
    assert.equal(verifyWebhook("1", signed("1", { age: 240 }), { secret }), 1);
    for (const when of [{ age: 360 }, { age: -360 }, { timestamp: "soon" }])
      refuses("1", signed("1", when), /not within 5m/);
  });

  it("says what is wrong with a parsed body or a weak secret, without showing the secret", () => {
    assert.throws(() => verifyWebhook({}, signed("{}"), { secret }), /raw text or bytes/);
    for (const weak of ["hunter2", "whsec_aHVudGVyMg==", "", undefined, [], [secret, "hunter2"]]) {
      assert.throws(
        () => verifyWebhook("1", signed("1"), { secret: weak }),
        ({ message }) => /"secret" .*openssl rand/.test(message) && !message.includes("hunter2"),
      );
    }
  });
});
