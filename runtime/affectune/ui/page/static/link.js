// The link to the device: updates come in, and presses go out.

// The device speaks at least every two seconds.
const SILENCE_MS = 5000;
const ANSWER_MS = 4000, SLOW_ANSWER_MS = 1000, RETRY_MS = 1000;

// Storage may be switched off, or full.
export function recall(key) {
  try { return localStorage.getItem(key); } catch { return null; }
}

export function remember(key, value) {
  try { localStorage.setItem(key, value); } catch { /* It then lasts until a reload. */ }
}

// Unlike a cookie, the storage belongs to this port alone.
const token = new URLSearchParams(location.search).get("token") ?? recall("token") ?? "";
const address = (path, person = "") => `${path}?${new URLSearchParams({ token, person })}`;
let person = recall("person") ?? "";
let events, watchdog, listener;

// `onUpdate` gets each update, and `onLoss` either "silent" or "refused".
export function listen(onUpdate, onLoss) {
  listener = { onUpdate, onLoss };
  // A tab out of sight costs the device nothing, and leaves the browser's six connections to the others.
  const suit = () => {
    if (!document.hidden) return connect();
    hangUp();
    onLoss("silent");
  };
  document.addEventListener("visibilitychange", suit);
  suit();
}

// Each browser keeps its own choice, so each phone can be one person's.
export function follow(name) {
  remember("person", person = name);
  connect();
}

function hangUp() {
  events?.close();
  clearTimeout(watchdog);
}

function connect() {
  hangUp();
  if (document.hidden) return;
  events = new EventSource(address("events", person));
  events.onopen = keepToken;
  events.onmessage = ({ data }) => {
    watch();
    listener.onUpdate(JSON.parse(data));
  };
  events.onerror = () => listener.onLoss(events.readyState === EventSource.CLOSED ? "refused" : "silent");
  watch();
}

// Only a token that has worked is kept, and it then leaves the address bar.
function keepToken() {
  remember("token", token);
  if (recall("token") === token) history.replaceState(null, "", location.pathname);
}

// A board that loses power closes no connection.
function watch() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    if (events.readyState !== EventSource.CLOSED) listener.onLoss("silent");
    connect();
  }, SILENCE_MS);
}

// Resolves to { done, text }, or to null if no answer came.
async function ask(path, options, person) {
  // With six tabs on show, a request waits for a connection: this tab's own makes way for it.
  const makeWay = setTimeout(connect, SLOW_ANSWER_MS);
  try {
    const reply = await fetch(address(path, person), options);
    if (!reply.ok) return { done: false, text: `${await reply.text()}.` };
    return options.body ? await reply.json() : { done: true, text: await reply.text() };
  } catch {
    return null;
  } finally {
    clearTimeout(makeWay);
  }
}

export const fetchDays = (name) => ask("days", {}, name);

// A press that has no answer may have been carried out. So it is sent again, as long as `keepTrying` says so,
// and the device knows it by its `id`.
export async function send(press, keepTrying) {
  const body = JSON.stringify({ ...press, id: Math.random() }), headers = { "Content-Type": "application/json" };
  for (;;) {
    const answer = await ask("act", { method: "POST", headers, body, signal: AbortSignal.timeout(ANSWER_MS) });
    if (answer || !keepTrying()) return answer;
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}
