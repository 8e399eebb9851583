// Keeps a page current: asks for it again, and swaps in its <main> if the ledger has changed.
// XMLHttpRequest parses the answer into an inert document, so no string is ever assigned as HTML.
const PAUSE = 2000;
const state = document.getElementById("live");
const main = () => document.querySelector("main");

function show(word) {
  if (state.textContent !== word) state.textContent = state.dataset.state = word;
}

function refresh() {
  if (document.hidden || !getSelection().isCollapsed) return setTimeout(refresh, PAUSE);
  const request = new XMLHttpRequest();
  const began = performance.now();
  request.open("GET", location.pathname + location.search);
  request.setRequestHeader("If-None-Match", main().dataset.version);
  request.responseType = "document";
  request.timeout = 60000;
  request.onloadend = () => {
    const fresh = request.status === 200 && request.response?.querySelector("main");
    if (fresh) {
      const focused = main().contains(document.activeElement) && document.activeElement.getAttribute("href");
      main().replaceWith(fresh);
      [...fresh.querySelectorAll("a")].find((a) => a.getAttribute("href") === focused)?.focus({ preventScroll: true });
    }
    show(fresh || request.status === 304 ? "Live" : [401, 403].includes(request.status) ? "Link expired" : "Offline");
    // A slow answer means a busy server, which may be a proxy with better things to do.
    setTimeout(refresh, Math.min(30000, Math.max(PAUSE, 10 * (performance.now() - began))));
  };
  request.send();
}

if (main().dataset.version) {
  show("Live");
  setTimeout(refresh, PAUSE);
}
