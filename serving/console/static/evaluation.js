// Evaluation runs: scores by dimension and category, and where the failures began.

import { at, get, post, remove } from "./api.js";
import { jobLink } from "./ask.js";
import { button, duration, h, heading, meter, paged, percent, pill, put, table, when, words } from "./dom.js";

const REFRESH_MS = 2000;

const share = (value) => (value == null ? "–" : percent(value));
const seconds = (value) => (value == null ? "–" : duration(1000 * value));
const card = (title, ...children) => h("section.card", { "aria-label": title }, h("h2", title), children);
const toneFor = (score) => (score >= 0.8 ? "good" : score >= 0.5 ? "warn" : "bad");

export const runLink = (id, label) => h("a", { href: at`#/evaluation/${id}` }, label);

function tiles(summary) {
  const figures = {
    Passed: `${summary.passed} of ${summary.n}`,
    F1: share(summary.f1),
    "Exact match": share(summary.em),
    "Recall at 5": share(summary.recall_at_5),
    "Median time": seconds(summary.p50_s),
    "95th percentile": seconds(summary.p95_s),
  };
  return h(".tiles", Object.entries(figures).map(([name, value]) => h(".card", h("span.label", name), h("strong", value))));
}

function dimensions({ dimensions: scores, dimension_cases: cases }) {
  const columns = {
    Dimension: ([name]) => words(name),
    Score: ([, score]) => [meter(score, toneFor(score)), ` ${percent(score)}`],
    Cases: ([name]) => cases[name],
  };
  return table(columns, Object.entries(scores), "No case has a label.");
}

function blame({ blame: counts, worst }) {
  const rows = Object.entries(counts).filter(([, n]) => n > 0).sort((a, b) => b[1] - a[1]);
  const total = rows.reduce((sum, [, n]) => sum + n, 0);
  const columns = { Stage: ([name]) => words(name), Failures: ([, n]) => [meter(n / total, "bad"), ` ${n}`] };
  return [
    table(columns, rows, "Nothing failed."),
    worst && h("p.notice.warn.small", `Most points were lost by the ${worst.agent}, in ${words(worst.dimension)}.`),
  ];
}

const CATEGORY_COLUMNS = {
  Category: ([name]) => words(name),
  Passed: ([, { passed, n }]) => [meter(passed / n, toneFor(passed / n)), ` ${passed} of ${n}`],
  F1: ([, { f1 }]) => share(f1),
  "Median time": ([, { p50_s }]) => seconds(p50_s),
};

const RESULT_COLUMNS = {
  Question: (row) => jobLink(row.job_id, row.question),
  Result: (row) => (row.passed ? pill("accepted", "passed") : pill("failed")),
  Answer: (row) => row.answer ?? h("span.muted", words(row.status)),
  Expected: (row) => row.answers?.join(" or "),
  Blame: (row) => row.blame && [h("strong", words(row.blame.stage)), h(".muted.small", row.blame.reason)],
};

async function report(runId) {
  const summary = await get("eval/summary", { run_id: runId });
  const load = async (page) => (await get(at`eval/runs/${runId}/results`, page)).results;
  return [
    h("p.muted", `${summary.suite}, `, when(summary.created_at)),
    tiles(summary),
    h(".halves", card("Dimensions", dimensions(summary)), card("Blame", blame(summary))),
    card("Categories", table(CATEGORY_COLUMNS, Object.entries(summary.categories), "None.")),
    card("Questions", await paged(RESULT_COLUMNS, load, "None.")),
  ];
}

export async function evaluationPage({ argument: chosen, signal }) {
  const [list, details] = [h("div"), h(".stack")];
  let shown, timer;

  async function refresh() {
    clearTimeout(timer);
    const { runs } = await get("eval/runs");
    const cancel = (run) => button("Cancel", () => remove(at`eval/runs/${run.run_id}`).then(refresh));
    const columns = {
      Started: (run) => (run.state === "complete" ? runLink(run.run_id, when(run.created_at)) : when(run.created_at)),
      Suite: (run) => [run.suite, run.rewrite_id && h("span.muted", " with a candidate")],
      State: (run) => h(".row", pill(run.state), run.error, run.state === "running" && cancel(run)),
      Questions: (run) => [meter(run.done / run.total, "busy"), ` ${run.done} of ${run.total}`],
    };
    put(list, table(columns, runs, "No evaluation has run yet."));
    const wanted = chosen || runs.find((run) => run.state === "complete" && !run.rewrite_id)?.run_id;
    if (wanted && wanted !== shown) put(details, await report((shown = wanted)));
    if (runs.some((run) => run.state === "running")) {
      timer = setTimeout(() => signal.aborted || refresh(), REFRESH_MS);
    }
  }

  const start = (label, suite, kind) => button(label, () => post("eval/run", { suite }).then(refresh), kind);
  await refresh();
  return [
    heading(
      "Evaluation",
      "How well questions with known answers are answered, and which stage is to blame when not.",
      start("Run the accepted cases", "accepted"),
      start("Run the built-in suite", "builtin", "primary"),
    ),
    details,
    card("Runs", list),
  ];
}
