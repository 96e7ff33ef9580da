// A host on the TypeScript SDK's 1.x line, which predates 2026-07-28 and checks answers strictly.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "older", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const answers = {
  tools: await client.listTools(),
  picture: await client.callTool({ name: "picture" }),
  send: await client.callTool({ name: "send_email", arguments: { to: "a", body: "b" } }),
  resources: await client.listResources(),
  memo: await client.readResource({ uri: "office://memo" }),
  prompts: await client.listPrompts(),
  brief: await client.getPrompt({ name: "brief" }),
};
await client.close();
console.log(JSON.stringify(answers));
