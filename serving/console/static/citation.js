// A quote, and the passage that it is from.

import { at, get } from "./api.js";
import { dialog, h, put } from "./dom.js";

function marked(passage, quote) {
  const text = [passage.text, passage.row].find((candidate) => candidate?.includes(quote));
  if (!text) return [h("p.passage", h("mark", quote)), h("p.passage", passage.text)];
  const start = text.indexOf(quote);
  return [
    h("p.passage", text.slice(0, start), h("mark", quote), text.slice(start + quote.length)),
    text !== passage.text && h("p.muted", passage.text),
  ];
}

export async function openCitation({ source, location, quote, passage_id }, collection) {
  const body = h(".stack", h("p.passage", h("mark", quote)));
  dialog(source, h("p.muted", location), body);
  if (!passage_id) return;
  try {
    put(body, marked(await get(at`passages/${passage_id}`, { collection }), quote));
  } catch (error) {
    const gone = "Only the quote is shown: its document has changed since.";
    body.append(h("p.notice.warn", error.status === 404 ? gone : error.message));
  }
}

export function sourceButton(citation, collection) {
  return h(
    "button.source",
    { type: "button", onclick: () => openCitation(citation, collection) },
    h("span.cite", citation.n ?? "↗"),
    h("span.small", h("strong", citation.source), " ", h("span.muted", citation.location)),
    h("q.small", citation.quote),
  );
}

/** The explanation, with a button in place of each "[n]" that is one of its citations. */
export function withCitations({ explanation, citations }, collection) {
  return explanation.split(/(\[\d+\])/).map((part) => {
    const citation = citations.find(({ n }) => part === `[${n}]`);
    if (!citation) return part;
    const label = `Citation ${citation.n}: ${citation.source}`;
    const onclick = () => openCitation(citation, collection);
    return h("button.cite", { type: "button", onclick, "aria-label": label, title: label }, citation.n);
  });
}
