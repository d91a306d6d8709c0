// Past jobs, and the log rows of their events.

import { get } from "./api.js";
import { jobLink } from "./ask.js";
import { duration, field, form, h, heading, paged, pill, put, when } from "./dom.js";

export async function jobsPage() {
  const columns = {
    Question: (job) => jobLink(job.job_id, job.question),
    Status: (job) => pill(job.status),
    Collection: (job) => job.collection,
    "Asked by": (job) => job.owner,
    When: (job) => when(job.created_at),
  };
  const load = async (page) => (await get("jobs", page)).jobs;
  return [
    heading("Jobs", "Open one to see its plan and its timeline."),
    h("section.card", await paged(columns, load, "Nothing has been asked yet.")),
  ];
}

const LOG_COLUMNS = {
  Time: (row) => when(row.timestamp),
  Job: (row) => jobLink(row.job_id, h("code", row.job_id.slice(0, 8))),
  Agent: (row) => row.agent_id,
  Event: (row) => h("code", row.event_type),
  Latency: (row) => row.latency_ms != null && duration(row.latency_ms),
  Tokens: (row) => row.token_count,
  "Input → output": (row) =>
    row.input_hash && h("code.muted", `${row.input_hash.slice(0, 8)} → ${row.output_hash?.slice(0, 8) ?? ""}`),
  Violation: (row) => row.policy_violation && pill("failed", row.policy_violation),
};

const PERIODS = { "Last 10 minutes": 10, "Last hour": 60, "Last day": 1440, "Any time": "" };

export async function logsPage({ argument: jobId }) {
  const rows = h("section.card");

  async function search({ minutes, ...typed }) {
    const filters = Object.fromEntries(Object.entries(typed).map(([name, text]) => [name, text.trim()]));
    if (minutes) filters.since = new Date(Date.now() - 60000 * minutes).toISOString();
    const load = async (page) => (await get("logs", { ...filters, ...page })).rows;
    put(rows, await paged(LOG_COLUMNS, load, "No rows match."));
  }

  const minutes = jobId ? "" : 60;
  const periods = Object.entries(PERIODS).map(([label, value]) =>
    h("option", { value, selected: value === minutes }, label),
  );
  await search({ job_id: jobId, minutes });
  return [
    heading("Logs", "A row for each event, oldest first. Rows hold hashes, never text."),
    form(
      "form.card.fields",
      search,
      field("Job id", h("input", { name: "job_id", value: jobId })),
      field("Agent", h("input", { name: "agent_id", size: 12 })),
      field("Event type", h("input", { name: "event_type", size: 14 })),
      field("Period", h("select", { name: "minutes" }, periods)),
      h("label.row.check", h("input", { name: "violations_only", type: "checkbox", value: "true" }), "Violations only"),
      h("button.primary", "Filter"),
    ),
    rows,
  ];
}
