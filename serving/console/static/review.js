// Candidate changes of prompts: the diff beside its scores, to approve or reject.

import { at, get, post } from "./api.js";
import { button, guarded, h, heading, pill, put, table, when, words } from "./dom.js";
import { runLink } from "./evaluation.js";

function diff(text) {
  const lines = text.trimEnd().split("\n").map((line) => {
    if (/^(\+\+\+ |--- |@@ )/.test(line)) return h("span.muted", line);
    return h({ "+": "ins.good", "-": "del.bad" }[line[0]] ?? "span", line);
  });
  return h("pre.diff", lines);
}

/** Scores are in points out of 100. */
const figure = (name, value) => (name === "seconds" ? value.toFixed(2) : (100 * value).toFixed(1));

/** Every score that the two runs share; or, if they cannot be compared, the regressions alone. */
async function scores({ baseline_run_id: baseline, run_id: candidate, regressions, status }) {
  const rows = new Map();
  if (baseline && candidate) {
    const { changes } = await get("eval/compare", { baseline, candidate }).catch(() => ({ changes: {} }));
    for (const [name, change] of Object.entries(changes)) rows.set(name, change);
  }
  for (const { dimension, baseline_score, candidate_score, delta } of regressions) {
    rows.set(dimension, { baseline: baseline_score, candidate: candidate_score, delta, regressed: true });
  }
  const columns = {
    Score: ([name]) => words(name),
    Before: ([name, row]) => figure(name, row.baseline),
    After: ([name, row]) => figure(name, row.candidate),
    Change: ([name, { delta, regressed }]) =>
      h(".row", `${delta > 0 ? "+" : ""}${figure(name, delta)}`, regressed && pill("failed", "regression")),
  };
  const untried = status === "pending" ? "Approving first evaluates it, and stops at any regression." : "It was not evaluated.";
  return h("div", table(columns, [...rows], untried), candidate && runLink(candidate, "The candidate's run"));
}

async function candidate(rewrite, reload) {
  const actions = h(".row", { role: "status" });

  async function decide(verb, body) {
    put(actions, pill("running", verb === "approve" ? "Evaluating; this can take minutes" : "Rejecting"));
    try {
      await post(at`eval/prompt-rewrite/${rewrite.id}/${verb}`, body);
    } finally {
      await reload();
    }
  }

  const force = () => decide("approve", { force: true });
  if (rewrite.status === "pending") {
    put(
      actions,
      button("Approve", () => decide("approve", {}), "primary"),
      button("Reject", () => decide("reject")),
      rewrite.regressions.length > 0 &&
        guarded("Force", "this change", "It goes live in spite of its regressions, under your name.", force),
    );
  } else {
    const release = rewrite.version != null ? ` as version ${rewrite.version}` : "";
    put(actions, h("span.muted.small", `${rewrite.forced ? "forced" : rewrite.status}${release} by ${rewrite.decided_by}`));
  }
  const title = Object.keys(rewrite.prompts).join(", ") || rewrite.kind;
  return h(
    "article.card.stack",
    { "aria-label": title },
    h(".row", h("h3", title), pill(rewrite.status), h("span.muted.small", `${rewrite.author}, `, when(rewrite.created_at))),
    rewrite.reason && h("p", rewrite.reason),
    rewrite.unused_prompts?.length > 0 &&
      h("p.notice.warn.small", `No case used ${rewrite.unused_prompts.join(", ")}, so the scores say nothing of it.`),
    h(".halves", diff(rewrite.diff), await scores(rewrite)),
    actions,
  );
}

export async function reviewPage({ reload }) {
  const [{ rewrites }, { version }] = await Promise.all([get("eval/prompt-rewrite"), get("eval/prompts")]);
  const rank = (rewrite) => (rewrite.status === "pending" ? 0 : 1);
  const ordered = rewrites.toSorted((a, b) => rank(a) - rank(b) || b.created_at.localeCompare(a.created_at));

  async function propose({ target }) {
    target.disabled = true;
    await post("eval/prompt-rewrite", {}).finally(reload);
  }

  return [
    heading(
      "Prompts",
      `Version ${version} is live. No change goes live until it is approved.`,
      button("Propose a rewrite", propose, "primary"),
    ),
    await Promise.all(ordered.map((rewrite) => candidate(rewrite, reload))),
    !rewrites.length && h("p.card.empty", "No candidates. Run an evaluation, then propose a rewrite for its weakest prompt."),
  ];
}
