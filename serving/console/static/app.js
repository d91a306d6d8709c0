// The frame: who is signed in, the theme, and which page the address names.

import { get, key } from "./api.js";
import { askPage } from "./ask.js";
import { documentsPage } from "./documents.js";
import { field, form, h, put } from "./dom.js";
import { evaluationPage } from "./evaluation.js";
import { jobsPage, logsPage } from "./history.js";
import { keysPage } from "./keys.js";
import { reviewPage } from "./review.js";

const PAGES = {
  ask: { title: "Ask", draw: askPage },
  jobs: { title: "Jobs", draw: jobsPage },
  documents: { title: "Documents", draw: documentsPage },
  logs: { title: "Logs", draw: logsPage },
  evaluation: { title: "Evaluation", draw: evaluationPage, admin: true },
  prompts: { title: "Prompts", draw: reviewPage, admin: true },
  keys: { title: "Keys", draw: keysPage, admin: true },
};

const [main, nav, theme, account] = ["main", "nav", "theme", "account"].map((id) =>
  document.getElementById(id),
);
let visit = new AbortController();

function signIn(problem) {
  const enter = (fields) => {
    key.set(fields.key.trim());
    return show();
  };
  const input = { name: "key", type: "password", required: true, autofocus: true };
  return form(
    "form.card.stack.narrow",
    enter,
    h("h1", "Sign in"),
    h("p.muted", "Paste a key from ", h("code", "manyhop keys create NAME"), ". It is kept until this tab closes."),
    field("API key", h("input", { ...input, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" })),
    problem && h("p.notice.bad", { role: "alert" }, problem),
    h("button.primary", "Sign in"),
  );
}

function frame(me, current) {
  const links = Object.entries(PAGES)
    .filter(([, page]) => me && (!page.admin || me.role === "admin"))
    .map(([name, { title }]) => h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, title));
  put(nav, links);
  account.hidden = !(me && key.get());
  put(account, `Sign out ${me?.name}`);
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, wanted, argument = ""] = location.hash.split("/");
  const name = Object.hasOwn(PAGES, wanted) ? wanted : "ask";
  let me, content;
  try {
    me = await get("me");
    // Slow work that ends after the user has moved on must not redraw the page they are now using.
    const reload = () => signal.aborted || show();
    content = await PAGES[name].draw({ me, signal, reload, argument: decodeURIComponent(argument) });
  } catch (error) {
    if (signal.aborted) return;
    const locked = error.status === 401;
    content = locked ? signIn(key.get() && error.message) : h("p.card.notice.bad", error.message);
    if (locked) key.forget();
  }
  if (signal.aborted) return;
  frame(me, name);
  document.title = `${PAGES[name].title} · manyhop`;
  put(main, h(".stack", content));
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function setTheme(name) {
  document.documentElement.dataset.theme = name;
  put(theme, name === "dark" ? "Light theme" : "Dark theme");
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () =>
  setTheme(localStorage.getItem("manyhop.theme") ?? (systemDark.matches ? "dark" : "light"));
systemDark.addEventListener("change", followSystem);
theme.addEventListener("click", () => {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("manyhop.theme", other);
  setTheme(other);
});

account.addEventListener("click", () => {
  key.forget();
  show();
});

addEventListener("keydown", (event) => {
  const busy = event.target.closest("input, select, textarea, dialog");
  if (event.key !== "/" || busy || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const question = document.getElementById("question");
  if (question) question.select();
  else location.hash = "#/ask";
});
addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
addEventListener("unauthorized", show);

followSystem();
show();
