// Talking to the server. A request ends when its signal says so, or when it has waited too long.
const BETWEEN_CHECKS = 10_000; // milliseconds, also the longest that /health may take
const PROXY_FAULTS = [502, 503, 504];

export class Unauthorised extends Error {}

// Each call cancels the work that the one before began.
export function latestOnly() {
  let last;
  return () => {
    last?.abort();
    return (last = new AbortController()).signal;
  };
}

export function pause(milliseconds, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    setTimeout(resolve, milliseconds);
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}

// Long work may go on for `seconds`, while the server shows that it lives.
export async function call(path, { body, token, signal, seconds }) {
  const done = new AbortController();
  const over = AbortSignal.any([signal, done.signal]);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const answer = async () => {
    const reply = await fetch(path, { method: body ? "POST" : "GET", body, headers, signal: over });
    if (reply.status === 401) throw new Unauthorised(token ? "That token is wrong." : "");
    if (!reply.ok) throw new Error(await refusal(reply));
    return reply.json();
  };
  const late = async () => {
    await pause(1000 * seconds, over);
    throw new Error("The server took too long, so the request was stopped. Try again, or send less.");
  };
  try {
    return await Promise.race([answer(), late(), silence(over)]);
  } catch (error) {
    if (error instanceof TypeError) throw new Error("The server does not answer. Is it running?");
    if (error instanceof SyntaxError) throw new Error("Something other than the model answered. Reload the page.");
    throw error;
  } finally {
    done.abort();
  }
}

async function silence(signal) {
  for (;;) {
    await pause(BETWEEN_CHECKS, signal);
    const check = fetch("health", { signal, cache: "no-store" });
    if (!(await Promise.race([check, pause(BETWEEN_CHECKS, signal)]))) {
      throw new Error("The server does not answer, and the request has timed out. Try again later.");
    }
  }
}

async function refusal(reply) {
  const { detail } = (await reply.json().catch(() => null)) ?? {};
  if (typeof detail === "string") return detail;
  if (reply.status === 413) return "That is too large for a proxy in front of the model. Send less.";
  const what = PROXY_FAULTS.includes(reply.status) ? "The model cannot be reached" : "The server failed";
  return `${what} (error ${reply.status}). Try again later.`;
}
