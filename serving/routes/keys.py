"""Who the caller is, and an admin's management of keys."""

from fastapi import APIRouter

from manyhop.client.resources import KeyInfo, KeyRequest, NewKey
from manyhop.engine.access import Caller
from manyhop.serving.dependencies import Admin, Reader, Served

router = APIRouter(tags=["Keys"])


@router.get("/me")
async def me(caller: Reader) -> Caller:
    """`groups` is null for the operator of a server with no keys, who sees everything."""
    return caller


@router.get("/keys")
def list_keys(backend: Served, _: Admin) -> dict[str, list[KeyInfo]]:
    return {"keys": backend.keys.list()}


@router.post("/keys", status_code=201)
def create_key(wanted: KeyRequest, backend: Served, _: Admin) -> NewKey:
    """From the first key on, every request needs one."""
    key = backend.keys.create(wanted.name, wanted.role, wanted.groups)
    return NewKey(name=wanted.name, key=key)


@router.delete("/keys/{name}", status_code=204)
def revoke_key(name: str, backend: Served, _: Admin) -> None:
    backend.keys.revoke(name)
