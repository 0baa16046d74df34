// Requests that outlive an outage: one that fails or hangs says so, and is sent again when the person asks.

import { byId } from "./dom.js";

const PATIENCE_MS = 8000;
const PASSING_STATUSES = [502, 503, 504];

const troubled = new Set();
let wanted = new AbortController();

function showTrouble() {
  const [first] = troubled;
  byId("outage").hidden = !first;
  byId("outage-text").textContent = first?.message ?? "";
}

/** Sends again those that failed, and with `evenSlow` those that are still awaited. */
export function retry(evenSlow) {
  for (const trouble of troubled) if (evenSlow || trouble.hasFailed) trouble.attempt.abort();
}

/** Every request that is still out rejects with an AbortError. */
export function abandon() {
  wanted.abort();
  wanted = new AbortController();
}

/** `{status, text}`, however many attempts that takes. `wording(answer)` finds the message in a refusal. */
export async function send(url, request, wording) {
  const whole = wanted.signal;
  for (;;) {
    const attempt = new AbortController();
    const signal = AbortSignal.any([whole, attempt.signal]);
    const trouble = { attempt };
    const tell = (message, hasFailed) => {
      troubled.add(Object.assign(trouble, { message, hasFailed }));
      showTrouble();
    };
    // A large file has to go up and be read.
    const patience = PATIENCE_MS + (request.body?.size ?? 0) / 500;
    const timer = setTimeout(tell, patience, "The server is taking long to answer.", false);
    try {
      const answer = await fetch(url, { ...request, signal })
        .then(async (response) => ({ status: response.status, text: await response.text() }))
        .catch(() => null);
      clearTimeout(timer);
      whole.throwIfAborted();
      if (answer && !PASSING_STATUSES.includes(answer.status)) return answer;
      if (signal.aborted) continue;
      tell(answer ? wording(answer) : "The server cannot be reached, or closed the connection.", true);
      await new Promise((resume) => signal.addEventListener("abort", resume));
    } finally {
      troubled.delete(trouble);
      showTrouble();
    }
  }
}
