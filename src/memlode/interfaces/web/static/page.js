// Every view works without this file. It adds results as you type, selection, keys, and a watch on edits.

const TYPING_PAUSE = 120; // ms
const WATCH_EVERY = 2000;

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// A form with data-updates fetches its own result, and swaps in the parts that have data-live.

let timer, underWay;

async function update(form) {
  underWay?.abort();
  const { signal } = (underWay = new AbortController());
  const fields = new URLSearchParams(new FormData(form));
  const posts = form.method === "post";
  const address = posts ? form.action : `${form.action}?${new URLSearchParams([...fields].filter(isSet))}`;
  let response, text;
  try {
    response = await fetch(address, posts ? { method: "POST", body: fields, signal } : { signal });
    text = await response.text();
  } catch {
    if (!signal.aborted) one("#offline").hidden = false;
    return;
  }
  if (response.status === 401) return location.reload();
  const fresh = new DOMParser().parseFromString(text, "text/html");
  one("#offline").hidden = Boolean(one("#results", fresh));
  for (const part of all(response.ok ? "[data-live]" : "#results")) {
    part.replaceWith(fresh.getElementById(part.id) ?? part);
  }
  if (!posts) history.replaceState(null, "", address);
  one("#announced")?.replaceChildren(one("#results").dataset.announce ?? "");
  showSelection();
}

// An empty agent is a choice: that of no agent.
const isSet = ([name, value]) => value || name === "agent";

function showSelection() {
  const form = one("[data-selection]:has([data-all])");
  if (!form) return;
  const boxes = all("[name=id]", form);
  const count = boxes.filter((box) => box.checked).length;
  Object.assign(one("[data-all]", form), {
    checked: count === boxes.length,
    indeterminate: count > 0 && count < boxes.length,
  });
  one("[data-count]", form).textContent = count ? `${count} selected` : `Select all ${boxes.length}`;
  for (const button of all("button", form)) button.disabled = !count;
}

// An editor that comes back with a warning holds text that has not been saved.
let unsaved = Boolean(one("[data-editor]") && one("[role=alert]:not([hidden])"));

document.addEventListener("input", ({ target }) => {
  const { form } = target;
  if (form?.matches("[data-updates]")) {
    clearTimeout(timer);
    timer = setTimeout(update, TYPING_PAUSE, form);
  }
  if (form?.matches("[data-editor]")) unsaved = true;
  if (target.matches("[data-all]")) for (const box of all("[name=id]", form)) box.checked = target.checked;
  showSelection();
});

document.addEventListener("submit", (event) => {
  if (event.target.matches("[data-editor]")) unsaved = false;
  if (!event.target.matches("[data-updates]")) return;
  event.preventDefault();
  update(event.target);
});

one("[data-discard]")?.addEventListener("click", () => (unsaved = false));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("pageshow", showSelection);

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing || event.altKey) return;
  if (event.ctrlKey || event.metaKey) {
    if (key !== "Enter" || !target.form?.matches("[data-editor]")) return;
    target.form.requestSubmit();
  } else if (key === "/" && !target.matches("textarea, select, input:not([type=checkbox])")) {
    one("#query") ? one("#query").select() : one("#to-search")?.click();
  } else if ((key === "ArrowDown" || key === "ArrowUp") && target.matches("#query, .rows a.text")) {
    const stops = all("#query, .rows a.text");
    stops[stops.indexOf(target) + (key === "ArrowDown" ? 1 : -1)]?.focus();
  } else return;
  event.preventDefault();
});

// On a phone the filters would fill the screen, so they start folded unless one is in use.
const refine = one(".refine");
if (refine && matchMedia("(max-width: 40rem)").matches) {
  refine.open = all("input, select", refine).some((field) => field.value);
}

const watched = one("[data-watch]");
if (watched) {
  setInterval(async () => {
    if (document.hidden) return;
    const response = await fetch(watched.dataset.watch).catch(() => null);
    one("#offline").hidden = Boolean(response);
    if (response?.ok) one("#moved-on").hidden = (await response.text()) === watched.elements.version.value;
  }, WATCH_EVERY);
}
