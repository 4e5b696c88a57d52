// What is selected lives in the address alone: #/worker/process, then /run unless it is the newest.
// It holds names, so it outlasts a reload and a restart of the server, and can be shared.

export function currentPlace() {
  try {
    const [, worker, process, run] = location.hash.split("/").map(decodeURIComponent);
    return process ? { worker, process, run } : undefined;
  } catch {
    return undefined; // a mistyped escape
  }
}

export const addressOf = ({ worker, process, run }) =>
  `#/${[worker, process, run].filter(Boolean).map(encodeURIComponent).join("/")}`;

// A place that is visited in passing, as with the arrow keys, adds no step for Back.
export function goTo(place, { inPassing } = {}) {
  const address = addressOf(place);
  if (address === location.hash) return;
  if (inPassing) location.replace(address);
  else location.assign(address);
  // The browser's own event comes later, and the next key must find the new selection.
  dispatchEvent(new Event("hashchange"));
}
