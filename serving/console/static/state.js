// A job as the console draws it: a fold of its events, the same whether live or replayed.

export const DIRECT = 0;
const PLANNER = -1;

export class JobState {
  events = [];
  steps = new Map();
  /** Each attempt at a stage or step: {lane, label, start, end, state, correction}, in ms. */
  spans = new Map();
  query = null;
  question = "";
  draft = null;
  answer = null;
  error = null;
  /** The time of the latest event, from the first. */
  now = 0;

  get finished() {
    return Boolean(this.answer ?? this.error);
  }

  apply(event) {
    this.events.push(event);
    this.now = Date.parse(event.timestamp) - Date.parse(this.events[0].timestamp);
    HANDLERS[event.event_type]?.call(this, event.data);
  }

  step(id) {
    if (!this.steps.has(id)) {
      this.steps.set(id, { id, depends_on: [], text: "", state: "waiting", history: [] });
    }
    return this.steps.get(id);
  }

  open(attempt, lane, label, correction = false) {
    this.spans.set(attempt, { lane, label, correction, start: this.now, state: "running" });
  }

  close(attempt, state) {
    const span = this.spans.get(attempt);
    if (span?.state === "running") Object.assign(span, { end: this.now, state });
  }

  /** Ends whatever runs in one lane, or in all. */
  interrupt(lane) {
    for (const [attempt, span] of this.spans) {
      if (lane === undefined || span.lane === lane) this.close(attempt, "cancelled");
    }
  }

  plan(steps, parent = null) {
    for (const planned of steps) {
      const step = this.step(planned.id);
      // A step that has started shows its text with the answers filled in.
      const text = step.state === "waiting" ? planned.text : step.text;
      Object.assign(step, planned, { text, planned: planned.text });
      if (parent !== null) this.step(parent).members = steps.map(({ id }) => id);
    }
  }

  verify({ attempt, step_id, finding, verdict }) {
    const state = verdict === "rejected" ? "pruned" : verdict;
    const { value, confidence } = finding;
    Object.assign(this.step(step_id), { finding, value, confidence, state, correcting: false });
    this.close(attempt, state);
  }

  stop({ step_id, reason }, state) {
    this.interrupt(step_id === PLANNER ? "plan" : step_id);
    if (step_id === PLANNER) return;
    const step = Object.assign(this.step(step_id), { state, correcting: false });
    step.history.push(`${state === "pruned" ? "Pruned" : "Skipped"}: ${reason}`);
  }

  end() {
    this.interrupt();
    for (const step of this.steps.values()) {
      step.correcting = false;
      if (["waiting", "running"].includes(step.state)) step.state = "skipped";
    }
  }
}

const STAGES = { prepare: "Prepare", plan: "Plan", compose: "Compose" };

const HANDLERS = {
  job_started({ query }) {
    this.query = query;
    this.question = query.query;
  },
  job_resumed() {
    this.interrupt();
  },
  stage_started({ attempt, stage }) {
    this.interrupt(stage);
    this.open(attempt, stage, STAGES[stage] ?? stage);
  },
  question_ready({ attempt }) {
    this.close(attempt, "accepted");
  },
  plan_partial({ steps }) {
    this.plan(steps);
  },
  plan({ attempt, steps }) {
    // A repair may have dropped steps that an earlier try began.
    for (const id of this.steps.keys()) {
      if (id !== DIRECT && !steps.some((step) => step.id === id)) this.steps.delete(id);
    }
    this.plan(steps);
    this.close(attempt, steps.length ? "accepted" : "failed");
  },
  steps_added({ steps, parent }) {
    this.plan(steps, parent);
  },
  step_started({ attempt, step_id, kind, text }) {
    Object.assign(this.step(step_id), { kind, text, state: "running", tokens: "" });
    this.interrupt(step_id);
    this.open(attempt, step_id, text);
  },
  agent_token({ step_id, token }) {
    const step = this.steps.get(step_id);
    if (step?.state === "running") step.tokens += token;
  },
  step_verified(data) {
    this.verify(data);
  },
  correction_started({ attempt, step_id, remedy }) {
    this.step(step_id).correcting = true;
    this.open(attempt, step_id, `Correction: ${remedy}`, true);
  },
  correction_finished(data) {
    const step = this.step(data.step_id);
    const was = data.result === "overturned" && step.value ? ` (was ${step.value})` : "";
    step.history.push(`Correction by ${data.remedy}: ${data.result}${was}`);
    step.corrected ||= data.result === "overturned";
    this.verify(data);
  },
  correction_cancelled({ step_id }) {
    this.step(step_id).correcting = false;
    this.interrupt(step_id);
  },
  step_invalidated({ step_id, cause }) {
    this.interrupt(step_id);
    const step = this.steps.get(step_id);
    if (!step) return;
    step.history.push(`Run again, as ${cause === PLANNER ? "the plan" : `step ${cause}`} changed`);
    const blank = { finding: null, value: null, confidence: null, correcting: false };
    Object.assign(step, blank, { state: "waiting", text: step.planned ?? step.text });
  },
  step_pruned(data) {
    this.stop(data, "pruned");
  },
  step_skipped(data) {
    this.stop(data, "skipped");
  },
  call_failed({ attempt, step_id, message }) {
    this.close(attempt, "failed");
    this.steps.get(step_id)?.history.push(`Failed: ${message}`);
  },
  tool_retry({ attempt, step_id, message, tool }) {
    if (!tool) this.close(attempt, "failed");
    this.steps.get(step_id)?.history.push(`Retried: ${message}`);
  },
  answer_draft(draft) {
    this.draft = draft;
    this.close(draft.attempt, "accepted");
  },
  job_complete(answer) {
    this.answer = answer;
    for (const { id, kind, text, depends_on, state, confidence, answer: value } of answer.steps) {
      Object.assign(this.step(id), { kind, text, depends_on, state, confidence, value });
    }
    this.end();
  },
  job_failed(error) {
    this.error = error;
    this.end();
  },
};
