// Builds elements. Every string becomes a text node: nothing in the console is parsed as HTML.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), attempt(value));
    else if (name === "style") Object.assign(element.style, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return put(element, children);
}

/** Replaces an element's children. Lists are flattened; null, false and "" are left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** `h("a.quiet", {href}, "text")`; the attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return fill(element, attributes, children);
}

export function svg(tag, attributes = {}) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, []);
}

export function toast(message, tone = "bad") {
  const note = h(`.toast.${tone}`, message);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 10000 : 4000);
}

/** Wraps a handler, so that its failure is shown rather than lost. */
function attempt(action) {
  return async (...args) => {
    try {
      await action(...args);
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message);
    }
  };
}

/** A form whose handler gets its fields by name, and which cannot be sent twice at once. */
export function form(selector, submit, ...children) {
  const onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await submit(Object.fromEntries(new FormData(element)), element);
    } finally {
      element.ariaBusy = null;
    }
  };
  const element = h(selector, ...children);
  element.addEventListener("submit", attempt(onsubmit));
  return element;
}

export const field = (label, control) => h("label.field", h("span", label), control);

export const button = (label, onclick, kind = "quiet", attributes = {}) =>
  h(`button.${kind}`, { type: "button", onclick, ...attributes }, label);

export const heading = (title, about, ...actions) =>
  h(".heading", h("div", h("h1", title), h("p.muted", about)), h(".row", actions));

const TONES = {
  good: ["answered", "accepted", "ready", "approved", "complete", "finished"],
  warn: ["partial", "doubtful", "conflict", "false_premise", "pending", "correcting"],
  bad: ["failed", "pruned", "rejected", "revoked"],
  busy: ["running", "queued", "indexed"],
};

export const toneOf = (state) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "plain";

export const words = (name) => String(name).replaceAll("_", " ");

export const pill = (state, label = words(state)) => h(`span.pill.${toneOf(state)}`, label);

/** `columns` maps each header to a function from a row to its cell. */
export function table(columns, rows, empty) {
  if (!rows.length) return h("p.empty", empty);
  const cells = Object.values(columns);
  return h(
    ".scroll",
    h(
      "table",
      h("thead", h("tr", Object.keys(columns).map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", rows.map((row) => h("tr", cells.map((cell) => h("td", cell(row)))))),
    ),
  );
}

const PAGE_ROWS = 50;

/** A table, a page at a time. `load({limit, offset})` returns rows. */
export async function paged(columns, load, empty) {
  const element = h(".stack");
  async function turn(offset, pressed) {
    const rows = await load({ limit: PAGE_ROWS + 1, offset });
    const go = (label, to) => button(label, () => turn(to, label));
    const buttons = [
      offset > 0 && go("Previous", offset - PAGE_ROWS),
      rows.length > PAGE_ROWS && go("Next", offset + PAGE_ROWS),
    ].filter(Boolean);
    put(element, table(columns, rows.slice(0, PAGE_ROWS), empty), buttons.length > 0 && h(".row", buttons));
    if (pressed) (buttons.find((b) => b.textContent === pressed) ?? buttons[0])?.focus();
  }
  await turn(0);
  return element;
}

/** A modal dialog. Escape closes it, and the browser gives the focus back. */
export function dialog(title, ...children) {
  const element = h(
    "dialog",
    {
      "aria-label": title,
      onclose: () => element.remove(),
      onclick: (event) => event.target === element && element.close(),
    },
    h(".sheet", h("header", h("h2", title), button("Close", () => element.close())), children),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** A button for something that cannot be undone: it asks first. */
export function guarded(label, subject, consequence, action) {
  const ask = () => {
    const go = async () => {
      box.close();
      await action();
    };
    const box = dialog(`${label} ${subject}?`, h("p", consequence), button(label, go, "danger"));
  };
  return button(label, ask, "quiet", { "aria-label": `${label} ${subject}` });
}

export function meter(fraction, tone = "good") {
  const width = `${Math.round(100 * Math.min(1, Math.max(0, fraction)))}%`;
  return h(`span.meter.${tone}`, h("span", { style: { width } }));
}

export const percent = (fraction) => `${Math.round(100 * fraction)}%`;

export const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(2)} s`);

export const plural = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

export function when(time) {
  const date = new Date(typeof time === "number" ? 1000 * time : time);
  return time && h("time", date.toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }));
}
