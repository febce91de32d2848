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

const main = byId("content");
// The page as the server last sent it, before anything was unfolded.
const sent = main.cloneNode(true);

function reveal(target) {
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target?.scrollIntoView({ block: target.matches("mark") ? "center" : "start" });
}

function revealAnchor() {
  const target = byId(location.hash.slice(1));
  // A link to a turn that is still to come leads to the end.
  if (!target && location.hash.startsWith("#turn-")) reveal(document.querySelector(".turns > :last-child"));
  else if (target?.closest("details")) reveal(target);
}

const focus = document.querySelector("[data-focus]");
if (focus && !location.hash) {
  reveal(focus);
  reveal(focus.querySelector(".inside mark") ?? focus.querySelector("mark") ?? focus.closest("li").querySelector("mark"));
}
revealAnchor();
addEventListener("hashchange", revealAnchor);

// Gives the page at this address, or throws the reason why there is none.
async function load(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(60000) }).catch(() => {
    throw new Error("Run debriefd ui again, and open the address that it prints.");
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw Object.assign(new Error(page.getElementById("why")?.textContent), { status: response.status });
  return page;
}

async function unfold(link) {
  const part = link.parentElement;
  link.textContent = "Reading the transcript…";
  try {
    const whole = (await load(`${link.href}&part`)).getElementById(part.id);
    whole.removeAttribute("data-focus");
    part.replaceWith(whole);
  } catch (error) {
    link.textContent = error.message;
  }
}

document.addEventListener("toggle", ({ target }) => {
  const link = target.matches(".call[open]") && target.querySelector("[data-whole]");
  if (link) unfold(link);
}, true);

function showNeeding() {
  const count = byId("needing");
  document.title = count.hidden ? title : `(${count.textContent}) ${title}`;
}

function replace(old, part) {
  const focused = document.activeElement, open = [...old.querySelectorAll("details[id][open]")];
  old.replaceWith(part.cloneNode(true));
  open.forEach(({ id }) => byId(id)?.setAttribute("open", ""));
  if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
}

// Changes only what differs from `before`, so that what the reader has unfolded or selected stays.
// It leaves `before` as what is now shown.
function patch(shown, before, after) {
  if (before.isEqualNode(after)) return;
  if (before.matches("[data-parts]") && after.matches("[data-parts]") && before.className === after.className) {
    const [own, old, parts] = [shown, before, after].map(each => [...each.children]);
    parts.forEach((part, n) => {
      if (own[n]) patch(own[n], old[n], part);
      else [shown, before].forEach(each => each.append(part.cloneNode(true)));
    });
    [own, old].forEach(each => each.slice(parts.length).forEach(extra => extra.remove()));
  } else if (getSelection().isCollapsed || !getSelection().containsNode(shown, true)) {
    replace(shown, after);
    before.replaceWith(after);
  } else {
    main.dataset.follows = "";
  }
}

// A click is lost if its target is replaced before the button comes up, or if a reload calls off the page
// that it asked for. Nothing tells of a page that the reader calls off, so each hold runs out by itself.
let pressedUntil = 0, leavingUntil = 0;
addEventListener("pointerdown", () => pressedUntil = Date.now() + 5000);
addEventListener("pointerup", () => pressedUntil = 0);
addEventListener("beforeunload", () => leavingUntil = Date.now() + 60000);
addEventListener("pageshow", () => leavingUntil = 0);
const reload = () => Date.now() < leavingUntil || location.reload();

function update(page) {
  if (Date.now() < pressedUntil) return;
  const typing = document.activeElement.matches("input"), fresh = page.getElementById("content");
  const hasRead = byId("state").hasAttribute("data-reading") && !page.querySelector("#state[data-reading]");
  const hasFilled = fresh && main.querySelector("[data-empty]") && !fresh.querySelector("[data-empty]");
  if ((hasRead && !("follows" in main.dataset)) || hasFilled) return typing || reload();
  for (const part of ["needing", "state"].map(id => page.getElementById(id))) {
    if (!byId(part.id).isEqualNode(part)) replace(byId(part.id), part);
  }
  if (fresh && "follows" in main.dataset) {
    const end = () => document.querySelector(".turns")?.getBoundingClientRect().bottom ?? 0, was = end();
    main.dataset.follows = fresh.dataset.follows;
    patch(main, sent, fresh);
    // A reader who has scrolled to the end of a conversation stays there.
    if (scrollY && was > 0 && was <= innerHeight && end() > innerHeight) scrollBy(0, end() - was);
  }
  showNeeding();
}

let timer;
async function poll() {
  const own = new URL(location);
  own.searchParams.set("seen", main.dataset.follows ?? "");
  try {
    update(await load("follows" in main.dataset || main.querySelector("[data-empty]") ? own : "/live"));
    byId("stopped").hidden = true;
  } catch (error) {
    // The session has been forgotten or excluded, so it must not stay in sight.
    if (error.status === 404) reload();
    byId("stopped-why").textContent = error.message;
    byId("stopped").hidden = false;
  }
  schedule();
}

function schedule() {
  const busy = document.querySelector("#board, #live, [data-reading]");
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

document.addEventListener("click", async event => {
  const { target } = event;
  if (target.matches("[data-whole]")) {
    event.preventDefault();
    unfold(target);
  }
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.dataset.copy);
  target.textContent = "Copied";
});
