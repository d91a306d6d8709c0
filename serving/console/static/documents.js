// Uploading, listing and deleting a collection's documents.

import { at, get, post, remove } from "./api.js";
import { collections, rememberCollection } from "./ask.js";
import { field, form, guarded, h, heading, paged, pill, plural, put, toast, when } from "./dom.js";

function uploader(collection, names, shown) {
  const notes = h(".stack", { role: "status" });

  async function upload(fields, element) {
    const body = new FormData(element);
    if (!fields.groups) body.delete("groups"); // The service refuses a blank one.
    put(notes, h("p.notice.busy", `Reading and indexing ${plural(body.getAll("file").length, "file")}…`));
    try {
      const { documents, warnings } = await post("documents", body);
      const failed = documents.filter(({ status }) => status === "failed");
      element.elements.file.value = "";
      put(
        notes,
        h("p.notice.good", `Added ${plural(documents.length - failed.length, "file")}.`),
        failed.map(({ id, error }) => h("p.notice.bad", `${id}: ${error}`)),
        warnings.map((warning) => h("p.notice.warn", warning)),
      );
    } catch (error) {
      put(notes, h("p.notice.bad", error.message));
    }
    await shown(fields.collection);
  }

  const target = { name: "collection", value: collection, list: "collections", required: true };
  return form(
    "form.card.stack",
    upload,
    field("Choose files, or drop them here", h("input.drop", { name: "file", type: "file", multiple: true, required: true })),
    h(
      ".fields",
      field("Into collection", h("input", { ...target, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}" })),
      h("datalist", { id: "collections" }, names.map((name) => h("option", name))),
      field("Only for groups", h("input", { name: "groups", placeholder: "finance, legal" })),
      h("button.primary", "Upload"),
    ),
    h("p.muted.small", "A file replaces the one of the same name. A new file with no groups is open to every key."),
    notes,
  );
}

export async function documentsPage({ me }) {
  const canWrite = me.role !== "read";
  const list = h("section.card.stack");
  const names = await collections();

  async function show(collection) {
    rememberCollection(collection);
    if (!names.includes(collection)) names.push(collection);
    const erase = ({ id }) =>
      guarded("Delete", id, "It leaves every search, and its quotes are blanked in past jobs.", async () => {
        await remove(at`documents/${id}`, { collection });
        toast(`Deleted ${id}.`, "good");
        await show(collection);
      });
    const columns = {
      Document: (row) => [h("strong", row.id), row.title !== row.id && h(".muted.small", row.title)],
      Status: (row) => [pill(row.status), row.error && h(".small", row.error)],
      Passages: (row) => row.passages,
      Groups: (row) => row.groups.join(", ") || h("span.muted", "everyone"),
      Updated: (row) => when(row.updated_at),
      ...(canWrite && { Actions: erase }),
    };
    const load = async (page) => (await get("documents", { collection, ...page })).documents;
    put(rows, await paged(columns, load, "This collection has no documents."));
    put(chooser, names.map((name) => h("option", { selected: name === collection }, name)));
  }

  const chooser = h("select", { onchange: () => show(chooser.value) });
  const rows = h("div");
  put(list, h(".fields", field("Collection", chooser)), rows);
  await show(names[0] ?? "default");
  return [
    heading("Documents", "PDF, Word, Excel, CSV, HTML, Markdown, text and JSON Lines."),
    canWrite && uploader(chooser.value, names, show),
    list,
  ];
}
