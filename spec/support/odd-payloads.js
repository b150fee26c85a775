// Payloads that no Sidekiq client should write, each of which some program has. All name the class "Probe".
const job = (fields) => `{"class":"Probe","args":[],"jid":"0123456789abcdef01234567","queue":"default",${fields}}`;
const withArgs = (args) => job('"x":1').replace("[]", args);
const wrapper = (fields) => job(fields).replace("Probe", "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper");

/** They are not jobs at all. */
export const UNREADABLE = [
  "{oops",
  "",
  " ",
  "null",
  "[]",
  "{}",
  "7",
  '"text"',
  "\uFEFF{}",
  "\0",
  "<script>alert(1)</script>",
  '{"class":"Probe"}',
  '{"args":[]}',
  '{"class":"","args":[]}',
  '{"class":7,"args":[]}',
  '{"class":["Probe"],"args":[]}',
  withArgs("null"),
  withArgs("{}"),
  withArgs('"text"'),
  withArgs("[NaN]"),
  `${job('"x":1')} trailing`,
  Buffer.from(withArgs('["\xFF"]'), "latin1"),
  Buffer.from([0x04, 0x08, 0x7b, 0xc0, 0x00]),
];

const FIELDS = [
  "jid",
  "queue",
  "retry",
  "retry_count",
  "retry_queue",
  "retry_for",
  "dead",
  "backtrace",
  "tags",
  "log_level",
  "at",
  "created_at",
  "enqueued_at",
  "failed_at",
  "retried_at",
  "error_class",
  "error_message",
  "error_backtrace",
  "display_class",
  "request_id",
  "log_context",
  "parent_jid",
  "cattr",
  "__proto__",
];
const VALUES = [
  "null",
  "true",
  '""',
  '"text"',
  "-1",
  "1.5",
  "1e300",
  "99999999999999999999",
  "[]",
  "[null,{}]",
  '{"a":1}',
];

/** They run, although a field has a type that Sidekiq never gives it. */
export const ODD = [
  '{"class":"Probe","args":[]}',
  ' {\r\n "args" : [ ] ,\t"cl\\u0061ss" : "Probe" } \n',
  job('"enqueued_at":"2027-01-02T03:04:05Z","created_at":"1760000000.5"'),
  job('"retry_count":3'),
  withArgs(`${"[".repeat(98)}${"]".repeat(98)}`),
  ...FIELDS.flatMap((field) => VALUES.map((value) => `{"class":"Probe","args":[],"${field}":${value}}`)),
];

/** Node reads them, but in `retry` Ruby's scheduler would lose them or its pages would break. */
export const UNFIT_FOR_RUBY = [
  withArgs('["\\ud83d"]'),
  withArgs(`${"[".repeat(100)}${"]".repeat(100)}`),
  withArgs(`${"[".repeat(20_000)}${"]".repeat(20_000)}`),
  withArgs("[1e999]"),
  job('"encrypt":true'),
  job('"encrypt":0'),
  wrapper('"wrapped":"Probe"'),
  wrapper('"wrapped":"ActionMailer::MailDeliveryJob"').replace("[]", '[{"arguments":[]}]'),
];
