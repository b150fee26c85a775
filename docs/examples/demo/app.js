// The web app. It enqueues by name, so it need not load the jobs' code.
import { createServer } from "node:http";
import { logger, remoteJob, requestContext } from "ts-sidekiq";

const PriceOrder = remoteJob("PriceOrder", { queue: "node" });
const withRequestId = requestContext();

// Past 2^53, where a JavaScript number would lose digits. It crosses both languages intact.
let nextOrderId = 393087288629462191n;

async function placeOrder(request, response) {
  const orderId = nextOrderId++;
  logger.info(`${request.method} ${request.url}`);
  const jid = await PriceOrder.performAsync(orderId, 3);
  response.writeHead(202, { "Content-Type": "application/json" }).end(JSON.stringify({ jid }));
}

const server = createServer((request, response) => {
  withRequestId(request, response, () => placeOrder(request, response)).catch((err) => {
    logger.error({ err }, "could not place the order");
    response.writeHead(503).end();
  });
});
server.listen(0, "127.0.0.1", () => logger.info({ url: `http://127.0.0.1:${server.address().port}` }, "ready"));
