// The pages work without this. It keeps parts of them current, and adds a few conveniences.
"use strict";

const byId = id => document.getElementById(id);
const title = document.title;

// The cookie holds the token from here on, so it need not stay in sight.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

// A link to a turn that is still to come leads to the end.
if (location.hash.startsWith("#turn-") && !byId(location.hash.slice(1))) {
  document.querySelector(".turns > :last-child")?.scrollIntoView();
}

function showNeeding() {
  const count = byId("needing");
  document.title = count.hidden ? title : `(${count.textContent}) ${title}`;
}

function replace(part) {
  const old = byId(part.id), focused = document.activeElement;
  if (old.isEqualNode(part) || (!getSelection().isCollapsed && getSelection().containsNode(old, true))) return;
  const typing = focused.matches("input");
  if (old.hasAttribute("data-reading") && !part.hasAttribute("data-reading")) {
    if (!typing) location.reload();
    return;
  }
  old.replaceWith(part);
  if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
}

let timer;
async function poll() {
  try {
    const response = await fetch(byId("board") ? "/live?board" : "/live");
    byId("stopped").hidden = response.status !== 403;
    if (response.ok) {
      const parts = new DOMParser().parseFromString(await response.text(), "text/html").body.children;
      [...parts].forEach(replace);
      showNeeding();
    }
  } catch {
    byId("stopped").hidden = false;
  }
  schedule();
}

function schedule() {
  const busy = byId("board") || byId("state").hasAttribute("data-reading");
  clearTimeout(timer);
  timer = setTimeout(poll, document.hidden ? 15000 : busy ? 1500 : 5000);
}

showNeeding();
schedule();
document.addEventListener("visibilitychange", () => document.hidden || poll());

// Arrow keys change a list at each step, so with the keyboard it waits for Enter or Apply.
let byPointer = false;
document.addEventListener("pointerdown", () => byPointer = true);
document.addEventListener("change", ({ target }) => {
  if (byPointer && target.matches(".filters select")) target.form.requestSubmit();
});
addEventListener("pageshow", () => document.querySelector(".filters")?.reset());

document.addEventListener("keydown", event => {
  byPointer = false;
  if (event.key === "/" && !event.target.matches("input, select") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("search").select();
  }
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.dataset.copy);
  target.textContent = "Copied";
});
