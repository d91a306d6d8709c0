// An admin's list of keys.

import { at, get, key, post, remove } from "./api.js";
import { button, dialog, field, form, guarded, h, heading, pill, table, toast, when } from "./dom.js";

function reveal(made) {
  const text = h("code", made.key);
  async function copy() {
    getSelection().selectAllChildren(text);
    // Browsers offer the clipboard only on HTTPS and localhost.
    if (!navigator.clipboard) return toast("The key is selected; copy it by hand.", "warn");
    await navigator.clipboard.writeText(made.key);
    toast("Copied.", "good");
  }
  return dialog(
    `Key for ${made.name}`,
    h("p", "Copy it now. It is not stored, so it cannot be shown again."),
    h("p.passage", text),
    h(".row", button("Copy", copy, "primary")),
  );
}

export async function keysPage({ reload }) {
  const { keys } = await get("keys");
  const isFirst = keys.length === 0;

  async function create({ name, role, groups }) {
    const made = await post("keys", { name: name.trim(), role, groups: groups.split(",") });
    // Keys are required from now on, and this tab must not lock itself out.
    if (isFirst) key.set(made.key);
    reveal(made).addEventListener("close", reload);
  }

  const revoke = (name) =>
    guarded("Revoke", name, "Its next request is refused. This cannot be undone.", async () => {
      await remove(at`keys/${name}`);
      await reload();
    });
  const columns = {
    Name: (row) => row.name,
    Role: (row) => row.role,
    Groups: (row) => row.groups.join(", "),
    Created: (row) => when(row.created_at),
    State: (row) => (row.revoked_at ? pill("revoked") : revoke(row.name)),
  };
  const roles = isFirst ? ["admin", "write", "read"] : ["read", "write", "admin"];
  return [
    heading("Keys", "A key sees the documents that have no groups, and those of its own groups."),
    isFirst && h("p.notice.warn", "With no keys, only this machine may call. From the first key on, every request needs one."),
    form(
      "form.card.fields",
      create,
      field("Name", h("input", { name: "name", required: true })),
      field("Role", h("select", { name: "role" }, roles.map((role) => h("option", role)))),
      field("Groups", h("input", { name: "groups", placeholder: "finance, legal" })),
      h("button.primary", "Create key"),
    ),
    h("section.card", table(columns, keys, "There are no keys.")),
  ];
}
