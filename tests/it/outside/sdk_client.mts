// Drives an agent with the official TypeScript SDK, and checks every frame that it sends against
// the SDK's schema. Usage: node sdk_client.mts basic|additions AGENT [ARGS]. Prints a JSON summary.

import { spawn } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { PassThrough, Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { Ajv2020 } from "ajv/dist/2020.js";

interface Definition {
  "x-method"?: string;
  properties?: Record<string, unknown>;
  oneOf?: unknown;
  anyOf?: unknown;
}

interface Frame {
  id?: string | number;
  method?: string;
  params?: object;
  result?: object;
  error?: object;
}

const schemaUrl = new URL(import.meta.resolve("@agentclientprotocol/sdk/schema/v1/schema.json"));
const schema: { $defs: Record<string, Definition> } = JSON.parse(await readFile(schemaUrl, "utf8"));
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, "acp");
const asked = new Map<Frame["id"], string>();
const faults: string[] = [];
const seen = new Set<string>();

function definitionOf(method: string | undefined, isResponse: boolean): string | undefined {
  return Object.keys(schema.$defs).find(
    (name) => schema.$defs[name]["x-method"] === method && name.endsWith("Response") === isResponse,
  );
}

function check(line: string): void {
  const frame: Frame = JSON.parse(line);
  const name = frame.error ? "Error" : definitionOf(frame.method ?? asked.get(frame.id), !frame.method);
  const value = frame.error ?? frame.params ?? frame.result;
  if (!name) {
    faults.push(`no such method: ${line}`);
    return;
  }
  seen.add(name);
  if (!ajv.validate(`acp#/$defs/${name}`, value)) faults.push(`${ajv.errorsText()}: ${line}`);
  // The schema lets unknown fields pass, but the protocol wants them inside `_meta`.
  const { properties = {}, oneOf, anyOf } = schema.$defs[name];
  const unknown = Object.keys(value ?? {}).filter((key) => !(key in properties));
  if (!oneOf && !anyOf && unknown.length > 0) faults.push(`unknown fields ${unknown.join()}: ${line}`);
}

const [scenario, command, ...args] = process.argv.slice(2);
const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const [toAgent, fromAgent] = [new PassThrough(), new PassThrough()];
createInterface({ input: toAgent }).on("line", (line) => {
  const { id, method }: Frame = JSON.parse(line);
  if (method && id !== undefined) asked.set(id, method);
});
createInterface({ input: child.stdout }).on("line", check);
toAgent.pipe(child.stdin);
child.stdout.pipe(fromAgent);

const { agent, client } = acp.methods;
const cwd = process.cwd();
// A session or a child session that says "Stop me" is stopped, except in a replay.
let mayStop = true;

type Connection = acp.ClientContext;

function prompt(connection: Connection, sessionId: string, text: string): Promise<string> {
  return connection.request(agent.session.prompt, { sessionId, prompt: [{ type: "text", text }] }).then(
    (response) => response.stopReason,
    (error: acp.RequestError) => `error ${error.code}`,
  );
}

/** A client that advertises none of the protocol's additions. */
async function basic(connection: Connection): Promise<string[]> {
  await connection.request(agent.initialize, {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: { fs: { readTextFile: true, writeTextFile: true }, auth: { terminal: true } },
  });
  const { sessionId } = await connection.request(agent.session.new, { cwd, mcpServers: [] });
  const outcomes: string[] = [];
  for (const text of ["Fix add.sh", "Go on", "And again", "/help"]) {
    outcomes.push(await prompt(connection, sessionId, text));
  }
  await connection.request(agent.session.setMode, { sessionId, modeId: "chat" });
  await connection.request(agent.session.setConfigOption, { sessionId, configId: "mode", value: "coder" });
  await connection.request(agent.session.list, {});
  await connection.request(agent.session.close, { sessionId });
  mayStop = false;
  await connection.request(agent.session.load, { sessionId, cwd, mcpServers: [] });
  await connection.request(agent.session.resume, { sessionId, cwd });
  await connection.request(agent.session.delete, { sessionId });
  return outcomes;
}

/** A client that advertises and uses all of them. */
async function additions(connection: Connection): Promise<string[]> {
  await connection.request(agent.initialize, {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: {
      fs: { readTextFile: true, writeTextFile: true },
      session: { notices: {}, compaction: {} },
      plan: {},
      subagents: {},
      elicitation: { form: {}, url: {} },
    },
  });
  await connection.request(agent.auth.status, {});
  const { sessionId } = await connection.request(agent.session.new, {
    cwd,
    mcpServers: [{ name: "gone", command: "/no/such", args: [], env: [] }],
    systemPrompt: { mode: "append", content: [{ type: "text", text: "ZEBRA" }] },
  });
  const { stopReason } = await connection.request(agent.session.prompt, {
    sessionId,
    prompt: [
      { type: "text", text: "Fix " },
      { type: "resource", resource: { uri: `file://${cwd}/add.sh`, text: await readFile("add.sh", "utf8") } },
    ],
  });
  const outcomes: string[] = [stopReason];
  const fromServer = "/mcp:all:args-prompt Lisbon";
  for (const text of ["Delegate", "Ask the server", fromServer, "/compact", "/plan more", "/session load nope"]) {
    outcomes.push(await prompt(connection, sessionId, text));
  }
  await connection.request(agent.session.setTitle, { sessionId, title: "Mine" });
  await connection.request(agent.session.close, { sessionId });
  await connection.request(agent.session.close, { sessionId });
  outcomes.push(await prompt(connection, sessionId, "Anybody there?"));
  mayStop = false;
  await connection.request(agent.session.load, { sessionId, cwd, mcpServers: [] });
  await connection.request(agent.authenticate, { methodId: "openrouter" });
  return outcomes;
}

/** Does what the user's browser does once they have agreed to the login. */
async function finishLogin(page: string): Promise<void> {
  const callback = new URL(page).searchParams.get("callback_url") ?? "";
  await fetch(`${callback.replace("localhost", "127.0.0.1")}?code=c0de`);
}

let stop = (_sessionId: string): void => {};
const stopReasons = await acp
  .client({ name: "schema-check" })
  .onRequest(client.session.requestPermission, ({ params }) => {
    const option = params.options.find(({ optionId }) => optionId === "plan") ?? params.options[0];
    return { outcome: { outcome: "selected", optionId: option.optionId } };
  })
  .onRequest(client.fs.readTextFile, async ({ params }) => ({ content: await readFile(params.path, "utf8") }))
  .onRequest(client.fs.writeTextFile, async ({ params }) => {
    await writeFile(params.path, params.content);
    return {};
  })
  .onRequest(client.elicitation.create, ({ params }) => {
    seen.add(`elicitation:${params.mode}`);
    if (!("url" in params)) return { action: "accept", content: { name: "Ada" } };
    setImmediate(() => void finishLogin(String(params.url)));
    return { action: "accept" };
  })
  .onNotification(client.elicitation.complete, () => {})
  .onNotification(client.session.update, ({ params: { sessionId, update } }) => {
    seen.add(update.sessionUpdate);
    if (update.sessionUpdate === "plan_update") seen.add(`plan:${update.plan.type}`);
    if (update.sessionUpdate === "subagent_update") seen.add(`child:${update.state?.state}`);
    if (update.sessionUpdate === "available_commands_update") {
      for (const { name } of update.availableCommands) if (name.startsWith("mcp:")) seen.add(`/${name}`);
    }
    if (update.sessionUpdate === "user_message_chunk") seen.add(`user:${update.content.type}`);
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      if (mayStop && update.content.text.includes("Stop me")) stop(sessionId);
    }
  })
  .connectWith(
    acp.ndJsonStream(Writable.toWeb(toAgent), Readable.toWeb(fromAgent) as ReadableStream<Uint8Array>),
    (connection) => {
      stop = (sessionId) => void connection.notify(agent.session.cancel, { sessionId });
      return scenario === "basic" ? basic(connection) : additions(connection);
    },
  );

child.stdin.end();
console.log(JSON.stringify({ stopReasons, faults, seen: [...seen] }));
