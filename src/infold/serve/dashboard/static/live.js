// Keeps a page current: asks for it again, and swaps in its <main> if the ledger has changed.
// XMLHttpRequest parses the answer into an inert document, so no string is ever assigned as HTML.
// An update never disturbs the reader. Where it would, it waits, and the page says "Paused" and why.
const SHORTEST_WAIT = 2000;
const LONGEST_WAIT = 30000;
const state = document.getElementById("live");
const main = () => document.querySelector("main");
let connection = "Live";
let isBehind = false; // An update was put off, because the focused link is not in it.

function reasonToPause() {
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(main(), true)) return "Paused while text is selected";
  if (document.activeElement.matches("main input, main select, main button")) return "Paused while you filter";
  if (isBehind) return "Paused to keep your place";
  return "";
}

function showState() {
  const words = (connection === "Live" && reasonToPause()) || connection;
  if (state.textContent !== words) state.textContent = state.dataset.state = words;
}

// Several links can lead to the same place, so an element is known by its section, its target and its turn.
function nameOf(element) {
  return [element.closest("[id]")?.id, element.tagName, element.getAttribute("href")].join(" ");
}

function namesakes(name, root) {
  return [...root.querySelectorAll("a, summary, details")].filter((each) => nameOf(each) === name);
}

function counterpart(element, fresh) {
  const name = nameOf(element);
  const turn = namesakes(name, main()).indexOf(element);
  return namesakes(name, fresh)[turn];
}

function swapIn(fresh) {
  const hasFocus = main().contains(document.activeElement);
  const toFocus = hasFocus && counterpart(document.activeElement, fresh);
  isBehind = hasFocus && !toFocus;
  if (reasonToPause()) return;
  for (const opened of main().querySelectorAll("details[open]")) counterpart(opened, fresh)?.setAttribute("open", "");
  const filters = main().querySelector("form");
  if (filters) fresh.querySelector("form")?.replaceWith(filters); // It may hold choices that are not yet sent.
  main().replaceWith(fresh);
  if (toFocus) toFocus.focus({ preventScroll: true });
}

function connectionAfter(status) {
  if (status === 200 || status === 304) return "Live";
  return status === 401 || status === 403 ? "Link expired" : "Offline";
}

function refresh() {
  if (document.hidden || reasonToPause()) return setTimeout(refresh, SHORTEST_WAIT);
  const request = new XMLHttpRequest();
  const began = performance.now();
  request.open("GET", location.pathname + location.search);
  request.setRequestHeader("If-None-Match", main().dataset.version);
  request.responseType = "document";
  request.timeout = 60000;
  request.onloadend = () => {
    const fresh = request.status === 200 && request.response?.querySelector("main");
    if (fresh) swapIn(fresh);
    connection = connectionAfter(request.status);
    showState();
    // A slow answer means a busy server, which may be a proxy with better things to do.
    const wait = 10 * (performance.now() - began);
    setTimeout(refresh, Math.min(LONGEST_WAIT, Math.max(SHORTEST_WAIT, wait)));
  };
  request.send();
}

function focusMoved() {
  isBehind = false;
  setTimeout(showState); // During the event, the new element does not have the focus yet.
}

if (main().dataset.version) {
  document.addEventListener("selectionchange", showState);
  document.addEventListener("focusin", focusMoved);
  document.addEventListener("focusout", focusMoved);
  showState();
  setTimeout(refresh, SHORTEST_WAIT);
}
