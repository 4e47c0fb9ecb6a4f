// Everything that goes to the server.

import { sentence } from "./parts/format.js";
import { Observed } from "./parts/observed.js";
import { doubtServer, hex, isServerProven } from "./proof.js";
import { connection } from "./state.js";

const REVISION = "2026-07-28";
export const TASK = "viewer";
const READ_TIMEOUT_MS = 90_000;
/** Longer than any tool that the viewer calls may take. */
const CHANGE_TIMEOUT_MS = 35 * 60_000;

/** Kept for this tab alone. A cookie would also go to every other server on this machine. */
export const token = new Observed(sessionStorage.getItem("token") ?? "");
token.watchers.add(() => sessionStorage.setItem("token", token.value));

/** @typedef {{ error: string, reason: string, next?: string, dispatched?: boolean | null }} Failure */

export class Refusal extends Error {
  /** @param {Failure} failure */
  constructor({ error, reason, next, dispatched }) {
    // Advice that names tools or arguments is for an agent.
    const helpsAPerson = next && !/vm_|_ms\b|\bthe (user|call)\b/.test(next);
    const fate = dispatched ? "it was sent, and may have worked" : dispatched === null && "it may have been sent";
    super([reason, fate, helpsAPerson && next].flatMap((part) => (part ? [sentence(part)] : [])).join(" "));
    this.code = error;
  }
}

/**
 * @param {unknown} error
 * @param {string[]} codes
 */
export const isRefusal = (error, ...codes) => error instanceof Refusal && codes.includes(error.code);

/**
 * @param {string} path
 * @param {RequestInit & { timeoutMs?: number }} options
 */
export async function request(path, { signal, timeoutMs = READ_TIMEOUT_MS, ...options } = {}) {
  const timeout = AbortSignal.timeout(timeoutMs);
  let response, body;
  try {
    const secret = token.value;
    const headers = { ...options.headers, Authorization: `Bearer ${secret}` };
    const ending = AbortSignal.any(signal ? [signal, timeout] : [timeout]);
    response = (await isServerProven(secret))
      ? await fetch(path, { ...options, headers, signal: ending })
      : new Response(null, { status: 401 });
    body = await response.blob();
  } catch {
    signal?.throwIfAborted();
    if (timeout.aborted) throw new Refusal({ error: "timeout", reason: "the server did not answer in time" });
    doubtServer();
    connection.set("down");
    throw new Refusal({ error: "disconnected", reason: "no answer came from the server" });
  }
  connection.set(response.status === 401 ? "denied" : "up");
  if (response.ok) return body;
  const { error, reason, next } = await body
    .text()
    .then(JSON.parse)
    .catch(() => ({}));
  const cause = reason ?? error?.message ?? `the server answered with status ${response.status}`;
  throw new Refusal({ error: reason ? error : "failed", reason: cause, next });
}

/**
 * Calls a tool that only looks.
 * @param {string} name
 * @param {object} given
 * @param {AbortSignal} [signal]
 * @param {number} [timeoutMs]
 * @returns {Promise<any>}
 */
export async function call(name, given, signal, timeoutMs) {
  const headers = {
    "Content-Type": "application/json",
    Accept: "application/json, text/event-stream",
    "MCP-Protocol-Version": REVISION,
    "Mcp-Method": "tools/call",
    "Mcp-Name": name,
    "Deskglove-Viewer": "1",
  };
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name, arguments: given, _meta },
  });
  const text = await (await request("/mcp", { method: "POST", headers, body, signal, timeoutMs })).text();
  signal?.throwIfAborted();
  const last = text.startsWith("{")
    ? text
    : text
        .split("\n")
        .findLast((line) => line.startsWith("data:"))
        ?.slice(5);
  const { result, error } = JSON.parse(last?.trim() || "{}");
  if (!result) throw new Refusal({ error: "failed", reason: error?.message ?? "the server's answer broke off" });
  const answer = JSON.parse(result.content.at(-1).text);
  if (result.isError) throw new Refusal(answer);
  return answer;
}

/**
 * Calls a tool that changes something.
 * @param {string} name
 * @param {object} given
 */
export async function callToChange(name, given) {
  try {
    return await call(name, { ...given, task_id: TASK }, undefined, CHANGE_TIMEOUT_MS);
  } catch (error) {
    if (!isRefusal(error, "disconnected", "timeout")) throw error;
    throw new Refusal({
      error: "failed",
      reason: "no answer came from the server, so it is not known whether this was done",
    });
  }
}

/**
 * Ends when the socket closes, which `signal` makes it do.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(message: any, socket: WebSocket) => void} receive Given parsed JSON, or an ArrayBuffer.
 * @returns {Promise<void>}
 */
export async function listen(path, signal, receive) {
  const secret = token.value;
  if (!(await isServerProven(secret).catch(() => false)) || signal.aborted) return;
  const offered = ["deskglove", `token.${hex(new TextEncoder().encode(secret))}`];
  const socket = new WebSocket(`ws://${location.host}${path}`, offered);
  const close = () => socket.close();
  signal.addEventListener("abort", close);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => receive(typeof data === "string" ? JSON.parse(data) : data, socket);
  return new Promise((resolve) => {
    socket.onclose = () => {
      doubtServer();
      resolve(signal.removeEventListener("abort", close));
    };
  });
}
