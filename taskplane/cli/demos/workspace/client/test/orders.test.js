import assert from "node:assert/strict";
import test from "node:test";

import { describeOrder } from "../src/orders.js";

test("an order begins with its item", async () => {
  const fetch = async () => new Response(JSON.stringify({ id: 7, item: "Kettle" }));
  assert.match(await describeOrder(7, fetch), /^Kettle/);
});
