// The plan as a graph: a column for each depth, and the direct branch in a lane below.

import { sourceButton } from "./citation.js";
import { dialog, h, meter, percent, pill, put, svg, toneOf, words } from "./dom.js";
import { DIRECT } from "./state.js";

const KINDS = { lookup: "look-up", for_each: "for each", direct: "direct search" };

export function stepName(step) {
  const kind = step.operator ?? KINDS[step.kind] ?? step.kind ?? "";
  return step.id === DIRECT ? kind : `${step.id} · ${kind}`;
}

/** Only a formula reads well with its values filled in; other operators name their inputs. */
export function stepText({ operator, depends_on, text }) {
  return operator && !["calc", "test"].includes(operator) ? `Of steps ${depends_on.join(", ")}` : text;
}

const stateOf = (step) => (step.correcting ? "correcting" : step.state);

function describe(step, collection) {
  const { supports = [], rivals = [], signals = {}, note } = step.finding ?? {};
  dialog(
    `Step ${stepName(step)}`,
    h("p", step.text),
    h(".row", pill(stateOf(step)), h("strong", step.value ?? "No value")),
    note && h("pre.passage", note),
    supports.map((support) => sourceButton(support, collection)),
    rivals.map((rival) => h("p.small", `Another answer: ${rival.value} (${rival.relation})`)),
    step.history.map((line) => h("p.notice.warn.small", line)),
    h(
      "p.muted.small",
      Object.entries(signals).map(([name, value]) => `${words(name)} ${value.toFixed(2)}`).join(" · "),
    ),
  );
}

function drawStep(node, step) {
  const state = stateOf(step);
  const value = step.state === "running" ? step.tokens : step.value;
  node.className = `step ${toneOf(state)}`;
  node.dataset.state = state;
  put(
    node,
    h("span.row", h("span.label", stepName(step)), pill(state, step.corrected && state === "accepted" ? "corrected" : state)),
    h("span", stepText(step)),
    value &&
      h(
        "span.row",
        h(state === "pruned" ? "s.value" : "strong.value", value),
        step.state !== "running" &&
          h("span.sure", { title: "Confidence" }, meter(step.confidence, toneOf(state)), ` ${percent(step.confidence)}`),
      ),
  );
}

/** A for-each waits for its members, which wait for its list. */
function inputsOf(step, steps) {
  const isParent = (id) => steps.get(id)?.members?.includes(step.id);
  const members = (step.members ?? []).filter((id) => steps.has(id));
  const own = step.depends_on.flatMap((id) => (isParent(id) ? steps.get(id).depends_on : id));
  return (members.length ? members : own).filter((id) => steps.has(id));
}

function columnsOf(steps) {
  const depths = new Map();
  const depthOf = (id) => {
    if (!depths.has(id)) {
      depths.set(id, 0);
      depths.set(id, Math.max(-1, ...inputsOf(steps.get(id), steps).map(depthOf)) + 1);
    }
    return depths.get(id);
  };
  const columns = [];
  for (const id of [...steps.keys()].sort((a, b) => a - b)) {
    if (id !== DIRECT) (columns[depthOf(id)] ??= []).push(id);
  }
  return columns;
}

export function graph(job) {
  const nodes = new Map();
  const edges = svg("svg", { "aria-hidden": "true" });
  const [start, lanes, finish] = [h(".end.busy", "Question"), h(".lanes"), h(".end", "Answer")];
  const frame = h(".graph", edges, start, lanes, finish);
  let shape = "";

  function curve(from, to, state) {
    const [origin, a, b] = [frame, from, to].map((element) => element.getBoundingClientRect());
    const [x1, y1] = [a.right - origin.left, a.top + a.height / 2 - origin.top];
    const [x2, y2] = [b.left - origin.left, b.top + b.height / 2 - origin.top];
    // A long edge keeps to its node's row and turns near the far end, clear of other nodes.
    const turn = Math.min(x2 - x1, 64);
    const x = from === start ? x1 : x2 - turn;
    const d = `M${x1} ${y1}H${x}C${x + turn / 2} ${y1} ${x + turn / 2} ${y2} ${x + turn} ${y2}H${x2}`;
    return svg("path", { d, class: toneOf(state) });
  }

  function connect() {
    const steps = [...job.steps.values()].filter(({ id }) => nodes.has(id));
    const used = new Set(steps.flatMap((step) => inputsOf(step, job.steps)));
    const paths = steps.map((step) => {
      const [node, state] = [nodes.get(step.id), stateOf(step)];
      const inputs = inputsOf(step, job.steps).map((id) => nodes.get(id));
      return [
        (inputs.length ? inputs : [start]).map((input) => curve(input, node, state)),
        !used.has(step.id) && curve(node, finish, state === "running" ? "waiting" : state),
      ];
    });
    put(edges, paths);
  }

  function update() {
    for (const step of job.steps.values()) {
      if (!nodes.has(step.id)) {
        const onclick = () => describe(job.steps.get(step.id), job.query.collection);
        nodes.set(step.id, h("button", { type: "button", onclick }));
      }
      drawStep(nodes.get(step.id), step);
    }
    const columns = columnsOf(job.steps);
    // Moving a node would drop the keyboard's focus, so they move only when the plan changes.
    const latest = JSON.stringify([columns, job.steps.has(DIRECT)]);
    if (latest !== shape) {
      shape = latest;
      lanes.style.gridTemplateColumns = `repeat(${columns.length || 1}, minmax(190px, 1fr))`;
      put(
        lanes,
        columns.map((ids) => h(".column", ids.map((id) => nodes.get(id)))),
        job.steps.has(DIRECT) && h(".column.direct", nodes.get(DIRECT)),
      );
    }
    finish.className = `end ${toneOf(job.error ? "failed" : job.answer?.status)}`;
    connect();
  }

  new ResizeObserver(connect).observe(frame);
  return { element: h(".scroll", frame), update };
}
