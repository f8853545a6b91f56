// Keeps `#live` current, from the address in its `data-url`. The server answers when there is news
// after `data-seq`, or after a few quiet seconds, so a longer silence means a lost connection.

const TIMEOUT_MS = 15000;
const BETWEEN_UPDATES_MS = 500;
const BETWEEN_RETRIES_MS = 1000;
const STILL_AFTER_POINTING_MS = 1500;

const badge = document.getElementById("connection");
const pause = document.getElementById("pause");
const lost = document.getElementById("lost");
const live = () => document.getElementById("live");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let paused = false;
let pointedAt = -Infinity;

function show(tone, text) {
  badge.className = `badge ${tone}`;
  if (badge.textContent !== text) badge.textContent = text;
}

// Rows must not move under a pointer, a selection or the keyboard.
function inUse() {
  const selection = getSelection();
  return (
    live().querySelector(":focus-visible") !== null ||
    (!selection.isCollapsed && live().contains(selection.anchorNode)) ||
    performance.now() - pointedAt < STILL_AFTER_POINTING_MS
  );
}

async function fetchUpdate(wait) {
  const query = new URLSearchParams(location.search);
  if (wait) query.set("after", live().dataset.seq);
  // Not a relative URL: fetch refuses one when the page's own has credentials in it.
  const response = await fetch(`${location.origin}${live().dataset.url}?${query}`, {
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => { throw new Error("The server does not answer."); });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const update = page.getElementById("live");
  if (response.ok && update) return update;
  throw new Error(page.querySelector("main p")?.textContent ?? `The server answered ${response.status}.`);
}

// What the reader has scrolled to or opened stays so.
function replace(old, update) {
  const kept = [...old.querySelectorAll("[id]")].map((one) => [one.id, one.scrollLeft, one.open]);
  const { scrollX, scrollY } = window;
  labelCells(update);
  old.replaceWith(update);
  for (const [id, scrollLeft, open] of kept) {
    Object.assign(document.getElementById(id) ?? {}, { open, scrollLeft });
  }
  scrollTo(scrollX, scrollY);
}

function setLost(reason) {
  lost.hidden = !reason;
  live().classList.toggle("disconnected", Boolean(reason));
  if (reason) {
    lost.textContent = `${reason} What you see is from ${live().dataset.at}. Trying again.`;
    show("bad", "disconnected");
  }
}

async function follow() {
  for (let current = false; ; await sleep(BETWEEN_UPDATES_MS)) {
    if (paused || document.hidden || inUse()) {
      if (lost.hidden) show("info", paused ? "paused" : "paused while you look");
      current = false;
      continue;
    }
    try {
      const update = await fetchUpdate(current);
      setLost(null);
      if (paused || inUse()) continue;
      replace(live(), update);
      if (update.dataset.stale === "0") show("good", "live");
      else show("warn", "stale");
      current = true;
    } catch (error) {
      setLost(error.message);
      current = false;
      await sleep(BETWEEN_RETRIES_MS);
    }
  }
}

if (pause) {
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    if (paused && lost.hidden) show("info", "paused");
  });
}

if (badge) {
  document.addEventListener("pointermove", (event) => {
    if (live().contains(event.target)) pointedAt = performance.now();
  });
  follow();
}
