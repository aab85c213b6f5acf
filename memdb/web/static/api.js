// Calls of /v1. The token is kept for this tab alone, and in no cookie, which another site could make a browser send.

const STORED = `memdb token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(STORED),
  set: (secret) => sessionStorage.setItem(STORED, secret),
  forget: () => sessionStorage.removeItem(STORED),
};

export function signOut(reason) {
  token.forget();
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}

export async function post(path, body) {
  const secret = token.get();
  let reply;
  try {
    reply = await fetch(`v1/${path}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${encodeURI(secret)}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
  } catch {
    throw new Error("The server does not answer. Is memdb web still running?");
  }
  if (reply.ok) return reply;
  const failure = await reply.json().catch(() => null);
  const message = failure?.error?.message ?? `The server answered with the status ${reply.status}.`;
  if (reply.status === 401 && secret === token.get()) signOut(message);
  throw new Error(message);
}

export async function call(path, body = {}) {
  return (await post(path, body)).json();
}

// The API takes at most 1,000 keys at once.
export async function getRecords(place, collection, keys) {
  const items = [];
  for (let start = 0; start < keys.length; start += 1000) {
    items.push(...(await place.call("get", { collection, keys: keys.slice(start, start + 1000) })).items);
  }
  return items;
}
