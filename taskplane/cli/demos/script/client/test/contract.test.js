import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

import { describeOrder } from "../src/orders.js";

function serving(example, status = 200) {
  const body = readFileSync(new URL(`../contracts/${example}.example.json`, import.meta.url));
  return async () => new Response(body, { status });
}

test("each example of an order is put into words", async () => {
  assert.equal(await describeOrder(7, serving("order")), "Kettle, arrives on 2030-03-07");
  assert.equal(await describeOrder(8, serving("order.unshipped")), "Teapot, not shipped yet");
});

test("the example of an error is thrown", async () => {
  await assert.rejects(describeOrder(0, serving("order.error", 404)), /no such order/);
});
