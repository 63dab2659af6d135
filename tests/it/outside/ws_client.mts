// Runs one turn with the official TypeScript SDK's WebSocket client, allowing every dialog.
// Usage: node ws_client.mts URL TOKEN. Prints the agent's text and the stop reason.

import * as acp from "@agentclientprotocol/sdk";
import { createWebSocketStream } from "@agentclientprotocol/sdk/experimental/ws-client";
import { WebSocket } from "ws";

const [url, token] = process.argv.slice(2);
const stream = createWebSocketStream(url, { WebSocket, headers: { Authorization: `Bearer ${token}` } });
const { agent, client } = acp.methods;

await acp
  .client({ name: "websocket-check" })
  .onRequest(client.session.requestPermission, ({ params }) => {
    console.log("dialog");
    return { outcome: { outcome: "selected", optionId: params.options[0].optionId } };
  })
  .onNotification(client.session.update, ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      console.log(update.content.text);
    }
  })
  .connectWith(stream, async (connection) => {
    await connection.request(agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION });
    const { sessionId } = await connection.request(agent.session.new, { cwd: process.cwd(), mcpServers: [] });
    const { stopReason } = await connection.request(agent.session.prompt, {
      sessionId,
      prompt: [{ type: "text", text: "Write the file" }],
    });
    console.log(stopReason);
  });
