// A job's result: the answer, its sources, and feedback on it.

import { at, post, remove } from "./api.js";
import { sourceButton, withCitations } from "./citation.js";
import { button, duration, form, h, meter, percent, pill, plural, toast, toneOf } from "./dom.js";

const LABELS = {
  answered: "Answered",
  partial: "Partial answer",
  not_found: "Not found",
  false_premise: "False premise",
  conflict: "Sources disagree",
};

function feedback(jobId) {
  async function send(rating, answer) {
    await post(at`jobs/${jobId}/feedback`, { rating, answer });
    up.ariaPressed = rating === "up";
    down.ariaPressed = rating === "down";
    correction.hidden = rating === "up" || Boolean(answer);
    if (correction.hidden) toast("Feedback saved.", "good");
    else correction.elements.answer.focus();
  }
  const up = button("Right", () => send("up"), "quiet", { "aria-pressed": "false" });
  const down = button("Wrong", () => send("down"), "quiet", { "aria-pressed": "false" });
  const label = "The right answer";
  const correction = form(
    "form.row",
    ({ answer }) => send("down", answer),
    { hidden: true },
    h("input", { name: "answer", required: true, placeholder: label, "aria-label": label }),
    h("button.quiet", "Send"),
  );
  return h(".row.feedback", h("span.muted.small", "Is this right?"), up, down, correction);
}

function facts({ usage, steps, confidence, answer, status }) {
  return h(
    "span.muted.small",
    answer && [meter(confidence, toneOf(status)), ` ${percent(confidence)} confidence · `],
    `${duration(usage.duration_ms)} · ${plural(steps.length, "step")} · `,
    plural(usage.generator_calls, "generator call"),
  );
}

export function verdict(job, jobId) {
  if (job.error) {
    const state = job.error.error_code === "CANCELLED" ? "cancelled" : "failed";
    return h("section.card.stack", h(".row", pill(state)), h("p", job.error.message));
  }
  const shown = job.answer ?? job.draft;
  const collection = job.query?.collection;
  const state = job.answer
    ? [pill(shown.status, LABELS[shown.status]), facts(shown)]
    : [pill("running", shown ? "Draft, being checked" : "Working"), button("Stop", () => remove(at`jobs/${jobId}`))];
  const warnings = [...(shown?.warnings ?? [])];
  if (shown?.degraded) warnings.push("Planning failed, so one search answered.");
  return [
    h(
      "section.card.stack",
      { "aria-label": "Answer" },
      h(".row", state),
      shown?.answer && h(shown.answer.length > 60 ? "p.short.long" : "p.short", shown.answer),
      shown && h("p.explanation", withCitations(shown, collection)),
      warnings.map((warning) => h("p.notice.warn.small", warning)),
      job.answer && feedback(jobId),
    ),
    shown?.citations.length > 0 &&
      h(
        "section.card.stack",
        h("h2", "Sources"),
        shown.citations.map((citation) => sourceButton(citation, collection)),
      ),
  ];
}
