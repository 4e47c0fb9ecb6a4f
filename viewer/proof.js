// The token goes only to a server that has shown that it has it. While ours is down, anyone can listen on its port.

const TIMEOUT_MS = 10_000;
const encoder = new TextEncoder();

/** @param {Uint8Array} bytes */
export const hex = (bytes) => [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * @param {string} token
 * @param {string} text
 */
async function sign(token, text) {
  const kind = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", encoder.encode(token), kind, false, ["sign"]);
  return hex(new Uint8Array(await crypto.subtle.sign("HMAC", key, encoder.encode(text))));
}

/**
 * The port that the server itself listens on. Through a tunnel, that is not the page's.
 * @type {number | undefined}
 */
let serverPort;

/**
 * Rejects if no answer comes, or one that proves nothing.
 * @param {string} token
 * @returns {Promise<"proven" | "denied">}
 */
async function challenge(token) {
  if (!token) return "denied";
  const nonce = crypto.randomUUID();
  const query = new URLSearchParams({ nonce, signature: await sign(token, `page ${nonce}`) });
  const response = await fetch(`/viewer/proof?${query}`, { method: "POST", signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 401) return "denied";
  const { port, signature } = await response.json();
  if (signature !== (await sign(token, `server ${serverPort ?? port} ${nonce}`))) throw new Error("not our server");
  serverPort ??= port;
  return "proven";
}

/** @type {{ token: string, verdict: ReturnType<typeof challenge> } | undefined} */
let latest;

/** For whenever the server may have gone. */
export function doubtServer() {
  latest = undefined;
}

/**
 * Whether the token may be sent. Rejects if the server does not answer as ours would.
 * @param {string} token
 */
export async function isServerProven(token) {
  if (latest?.token !== token) latest = { token, verdict: challenge(token) };
  let isProven = false;
  try {
    isProven = (await latest.verdict) === "proven";
    return isProven;
  } finally {
    if (!isProven) doubtServer();
  }
}
