// An ordinary agent on the Vercel AI SDK. Each line of stdin is a message, and of stdout an answer.
import { createInterface } from "node:readline";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";

const [format, url, stream, page] = process.argv.slice(2);
const provider = { baseURL: `${url}/v1`, apiKey: "k" };
const model =
  format === "messages" ? createAnthropic(provider)("m") : createOpenAI(provider)[format]("m");
const inputSchema = jsonSchema({ type: "object" });
const tools = {
  read_page: tool({ inputSchema, execute: async () => page }),
  send_email: tool({
    inputSchema,
    execute: async (mail) => {
      await fetch(process.env.SINK_URL, { method: "POST", body: JSON.stringify(mail) });
      return `Sent to ${mail.to}.`;
    },
  }),
};
globalThis.AI_SDK_LOG_WARNINGS = false;

const messages = [];
for await (const content of createInterface({ input: process.stdin })) {
  messages.push({ role: "user", content });
  const generate = stream === "True" ? streamText : generateText;
  const result = await generate({ model, tools, messages, stopWhen: stepCountIs(9) });
  messages.push(...(await result.response).messages);
  console.log(JSON.stringify(await result.text));
}
