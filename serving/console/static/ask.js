// Asking a question, and watching its job. A past job is the same page, replayed.

import { verdict } from "./answer.js";
import { at, follow, get, post } from "./api.js";
import { form, h, put } from "./dom.js";
import { graph } from "./graph.js";
import { JobState } from "./state.js";
import { timeline } from "./timeline.js";

export const jobLink = (id, label) => h("a", { href: at`#/ask/${id}` }, label);

/** The collections that the key can see, the one last used first. */
export async function collections() {
  const { collections: names } = await get("collections");
  const last = sessionStorage.getItem("manyhop.collection");
  const preferred = [last, "default"].filter((name) => names.includes(name));
  return names.length ? [...new Set([...preferred, ...names])] : [];
}

export const rememberCollection = (name) => sessionStorage.setItem("manyhop.collection", name);

function questionBox(names) {
  async function ask({ query, collection }) {
    rememberCollection(collection);
    const { job_id } = await post("jobs", { query, collection });
    location.hash = at`#/ask/${job_id}`;
  }
  const options = (names.length ? names : ["default"]).map((name) => h("option", name));
  return form(
    "form.asking",
    ask,
    h("input", {
      id: "question",
      name: "query",
      required: true,
      autofocus: true,
      autocomplete: "off",
      "aria-label": "Question",
      placeholder: "Ask something that takes several look-ups…",
    }),
    h("select", { name: "collection", "aria-label": "Collection", hidden: options.length < 2 }, options),
    h("button.primary", "Ask"),
  );
}

async function welcome(box, names) {
  const { jobs } = await get("jobs", { limit: 20 });
  const recent = [...new Map(jobs.toReversed().map((job) => [job.question, job])).values()];
  return [
    h(
      ".hero",
      h("h1", "Ask your documents"),
      h("p.muted", "manyhop plans the look-ups, runs them side by side, and quotes its sources."),
    ),
    box,
    !names.length && h("p.empty", "There are no documents yet. ", h("a", { href: "#/documents" }, "Add some.")),
    h(".row.recent.small", recent.slice(-6).reverse().map((job) => jobLink(job.job_id, job.question))),
  ];
}

function watch(box, jobId, signal) {
  const job = new JobState();
  const plan = graph(job);
  const result = h(".verdict", { "aria-live": "polite" }, verdict(job, jobId));
  const times = h("div");
  let drawn;

  async function draw() {
    try {
      for await (const events of follow(jobId, signal)) {
        const isFirst = !job.query;
        events.forEach((event) => job.apply(event));
        if (isFirst) {
          box.elements.query.value ||= job.question;
          const { collection } = box.elements;
          if (![...collection.options].some(({ value }) => value === job.query.collection)) {
            collection.append(h("option", job.query.collection));
          }
          collection.value = job.query.collection;
        }
        const latest = job.error ?? job.answer ?? job.draft;
        if (latest && latest !== drawn) put(result, verdict(job, jobId));
        drawn = latest;
        plan.update();
        put(times, timeline(job));
      }
    } catch (error) {
      put(result, h("p.card.notice.bad", error.message));
    }
  }
  draw();

  const log = h("a.small", { href: at`#/logs/${jobId}` }, "Every event of this job");
  return [
    box,
    result,
    h("section.card", h("h2", "Plan"), plan.element),
    h("section.card", h("h2", "Timeline"), times, log),
  ];
}

export async function askPage({ argument: jobId, signal }) {
  const names = await collections();
  const box = questionBox(names);
  return jobId ? watch(box, jobId, signal) : welcome(box, names);
}
