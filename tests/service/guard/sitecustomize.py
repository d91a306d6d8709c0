"""With this folder on PYTHONPATH, every Python process stops and records calls to outside hosts."""

import ipaddress
import os
import socket
import sys
from pathlib import Path

FOLDER = Path(os.environ["GUARD_FOLDER"])


def is_local(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in (None, "", "localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified


def audit(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if not is_local(host):
        with (FOLDER / "outside").open("a") as log:
            print(host, *sys.orig_argv[:3], file=log)
        raise OSError("stopped by the test's guard")


sys.addaudithook(audit)
with (FOLDER / "guarded").open("a") as log:
    print(*sys.orig_argv, file=log)
