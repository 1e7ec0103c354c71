// The official OpenAI client, with only its base URL and key changed.
const assert = require("node:assert");
const { OpenAI } = require("openai");
const { zodResponseFormat } = require("openai/helpers/zod");
const { z } = require("zod");

const client = new OpenAI({ baseURL: `${process.env.ALOI_URL}/openai/v1`, apiKey: process.env.ALOI_KEY });
const Order = z.object({ order_id: z.string(), status: z.enum(["pending", "shipped"]), total: z.number() });
const request = (content) => ({
  model: "m1",
  messages: [{ role: "user", content }],
  response_format: zodResponseFormat(Order, "order"),
});

(async () => {
  const whole = await client.chat.completions.parse(request("An order."));
  const streamed = await client.chat.completions.stream(request("An order.")).finalChatCompletion();
  for (const completion of [whole, streamed]) {
    assert.deepEqual(completion.choices[0].message.parsed, { order_id: "CMD-9912", status: "shipped", total: 45000 });
  }
  await assert.rejects(client.chat.completions.parse(request("nonsense")), { code: "output_invalid" });
})();
