// What the playground holds: an example at first, or a copy of a run's request.

import { parse } from "./api.js";

const SCHEMA = `{
  "type": "object",
  "properties": {
    "order_id": {"type": "string"},
    "status": {
      "type": "string",
      "enum": ["pending", "shipped", "delivered", "cancelled"]
    },
    "total": {"type": "number"}
  },
  "required": ["order_id", "status", "total"],
  "additionalProperties": false
}`;

export const example = () => ({
  instructions: "Say which order the message is about, its status and its total.",
  schema: SCHEMA,
  text: "Order CMD-9912 shipped yesterday, for a total of 45000.",
  output_mode: "format",
  files: [],
  others: {},
});

export async function copyOf(api, id) {
  const [{ agent }, given] = await Promise.all([api.get(`runs/${id}`), api.get(`runs/${id}/input`)]);
  const { input, model, instructions, output_schema, output_mode, evidence, webhook_url, history, ...others } = given;
  const parts = Array.isArray(input) ? input : [{ type: "text", text: input }];
  // Tools get their headers from the agent, whose webhook a trial must not call.
  if (agent && others.tools.length) Object.assign(others, { agent, webhook_url: null });
  return {
    model, instructions, output_mode, others,
    schema: output_schema ? JSON.stringify(output_schema, null, 2) : "",
    text: parts.filter((part) => part.type === "text").map((part) => part.text).join("\n\n"),
    files: parts.filter((part) => part.type === "file"),
  };
}

/** Throws if the schema is not JSON. */
export function requestBody({ model, instructions, schema, text, output_mode, files, others }) {
  const parts = [...(text.trim() ? [{ type: "text", text }] : []), ...files.map(({ id }) => ({ type: "file", id }))];
  const output_schema = schema.trim() ? parse(schema) : null;
  return JSON.stringify({ model, instructions, input: files.length ? parts : text, output_schema, output_mode, evidence: true, ...others }, null, 2);
}
