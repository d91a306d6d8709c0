// When each stage and step ran: a lane each, a bar for each attempt, corrections striped.

import { duration, h, toneOf } from "./dom.js";
import { stepName, stepText } from "./graph.js";

export function timeline(job) {
  const total = Math.max(job.now, 1);
  const share = (ms) => `${(100 * ms) / total}%`;
  const lanes = Map.groupBy(job.spans.values(), (span) => span.lane);

  function bar({ label, start, end = job.now, state, correction }) {
    const title = `${label}: ${state}, from ${duration(start)} to ${duration(end)}`;
    const style = { left: share(start), width: share(end - start) };
    const kind = correction ? "correction.warn" : toneOf(state);
    return h(`span.bar.${kind}`, { style, title, role: "img", "aria-label": title });
  }

  return h(
    ".timeline",
    [...lanes].map(([lane, spans]) => {
      const step = job.steps.get(lane);
      const name = step ? `${stepName(step)}: ${stepText(step)}` : spans[0].label;
      return [h("span.muted", { title: name }, name), h(".track", spans.map(bar))];
    }),
    h(".axis", [0, 1, 2, 3, 4].map((quarter) => h("span", duration((quarter * total) / 4)))),
  );
}
