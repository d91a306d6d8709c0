"""`manyhop keys`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from manyhop.serving.cli.common import Run, command, split_groups

if TYPE_CHECKING:
    from manyhop.engine.store.keys import KeyStore

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="Who or what holds the key.")]


def _store(run: Run) -> "KeyStore":
    from manyhop.engine.store.database import open_database
    from manyhop.engine.store.keys import KeyStore

    return KeyStore(open_database(run.settings))


@command(app)
def create(
    run: Run,
    name: Name,
    groups: Annotated[
        str, typer.Option(metavar="A,B", help="It also sees these groups' documents.")
    ] = "",
    role: Annotated[
        Literal["read", "write", "admin"],
        typer.Option(help="write also manages documents; admin also manages the service."),
    ] = "read",
) -> None:
    """Print a new key, once. From the first key on, every request needs one."""
    members = split_groups(groups)
    key = _store(run).create(name, role, members)
    run.emit({"name": name, "role": role, "groups": members, "key": key}, key)


@command(app, "list")
def list_keys(run: Run) -> None:
    """List the keys' names, roles and groups."""
    from manyhop.serving.cli.rendering import grid

    run.require_store()
    keys = _store(run).list()
    rows = [
        (k.name, k.role, ",".join(k.groups or ()), k.created_at, k.revoked_at or "") for k in keys
    ]
    run.emit({"keys": keys}, grid(("Name", "Role", "Groups", "Created", "Revoked"), rows))


@command(app)
def revoke(run: Run, name: Name) -> None:
    """Refuse a key from its next request on."""
    run.require_store()
    _store(run).revoke(name)
    run.emit({"revoked": name}, f"Revoked {name}")
