// One event stream for all of a browser's tabs: it allows only six connections to a server.

import { apiUrl } from "./api.js";

const SILENT_MS = 6_000;
const tabs = new BroadcastChannel("keelwatch");

/** Returns a function that stops listening. */
export function listen(onEvent) {
  const stopped = new AbortController();
  tabs.onmessage = ({ data }) => onEvent(data.type, data.body);
  const tell = ({ type, data }) => {
    const body = JSON.parse(data);
    tabs.postMessage({ type, body });
    onEvent(type, body);
  };
  navigator.locks.request("events", { signal: stopped.signal }, () => follow(tell, stopped.signal)).catch(() => {});
  return () => {
    tabs.onmessage = null;
    stopped.abort();
  };
}

function follow(tell, signal) {
  let source, timer;
  // A connection that has died in silence, or was refused, is never retried by the browser itself.
  const expectMore = () => {
    clearTimeout(timer);
    timer = setTimeout(connect, SILENT_MS);
  };
  const connect = () => {
    source?.close();
    source = new EventSource(apiUrl("events"));
    for (const type of ["beat", "incident"]) source.addEventListener(type, (event) => (expectMore(), tell(event)));
    expectMore();
  };
  connect();
  return new Promise((resolve) => {
    signal.onabort = () => {
      clearTimeout(timer);
      source.close();
      resolve();
    };
  });
}
