// Where the reader is. It is kept in the address's fragment, which a browser sends to no server.

export function currentRoute() {
  const given = new URLSearchParams(location.hash.slice(1));
  return { scope: given.getAll("scope"), view: given.get("view") ?? "overview", name: given.get("name"), open: given.get("open") };
}

export function link({ scope, ...others }) {
  const parts = [...scope.map((name) => ["scope", name]), ...Object.entries(others).filter(([, value]) => value != null)];
  return `#${new URLSearchParams(parts)}`;
}
