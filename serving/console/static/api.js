// The HTTP API. Addresses are relative, so the console also works under a proxy's path prefix.

const KEY = "manyhop.key";

/** The key lives for this tab only, and travels in a header, never in an address. */
export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(method, path, { query = {}, body, headers = {}, signal } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const address = given.length ? `${path}?${new URLSearchParams(given)}` : path;
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  if (body !== undefined && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(address, { method, headers, body, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new ApiError(0, "The service cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401 && path !== "me") dispatchEvent(new Event("unauthorized"));
  throw new ApiError(response.status, problem.message ?? `The service answered ${response.status}.`);
}

async function json(method, path, options) {
  const response = await request(method, path, options);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => json("GET", path, { query });
export const post = (path, body, query) => json("POST", path, { body, query });
export const remove = (path, query) => json("DELETE", path, { query });

/** A template tag that escapes what it is given: at`documents/${id}`. */
export const at = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Yields the events that arrived together. EventSource is no use here: it cannot send a key. */
async function* batches(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
  }
}

const isLast = (event) => ["job_complete", "job_failed"].includes(event.event_type);

/** Replays a job's events and follows it to its end, resuming after a dropped connection. */
export async function* follow(jobId, signal) {
  let last = null;
  for (let failures = 0; ; failures++) {
    try {
      const headers = last === null ? {} : { "Last-Event-ID": last };
      const response = await request("GET", at`jobs/${jobId}/events`, { headers, signal });
      for await (const events of batches(response)) {
        failures = 0;
        if (!events.length) continue;
        last = events.at(-1).id;
        yield events;
        if (events.some(isLast)) return;
      }
    } catch (error) {
      const refused = error.status > 0 && error.status < 500 && error.status !== 429;
      if (signal.aborted || refused) throw error;
    }
    if (failures >= 8) throw new ApiError(0, "The connection was lost. Reload to resume.");
    await new Promise((resume) => setTimeout(resume, Math.min(5000, 200 * 2 ** failures)));
  }
}
