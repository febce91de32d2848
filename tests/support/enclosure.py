"""Runs a command with no network but loopback, on which a scripted model listens.

Run as a script, this is the inner half: in the new namespace it brings loopback up, passes a
listening socket out to the test, and becomes the command.
"""

import fcntl
import functools
import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager, suppress

PORT = 8400
ORIGIN = f"http://127.0.0.1:{PORT}"
LIMIT = 120
"""Seconds after which anything that a test waits for is taken to be stuck."""

_UNSHARE = ["unshare", "--net"] if os.getuid() == 0 else ["unshare", "--net", "--map-root-user"]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


@functools.cache
def unavailable():
    """Why no network namespace can be made here; empty if one can."""
    try:
        return subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True).stderr.strip()
    except OSError as error:
        return str(error)


@contextmanager
def enclosed(command, model, *, env, cwd):
    """Start `command`, and give its process. What is left of its process group is killed afterwards."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [*_UNSHARE, sys.executable, "-I", "-S", __file__, str(theirs.fileno()), *map(str, command)],
            env=env,
            cwd=cwd,
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
    with ours, process:
        try:
            descriptors = socket.recv_fds(ours, 1, 1)[1]
            assert descriptors, process.communicate()[1]
            model.serve(socket.socket(fileno=descriptors[0]))
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _enter(descriptor, *command):
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    with socket.create_server(("127.0.0.1", PORT)) as listener, socket.socket(fileno=int(descriptor)) as out:
        socket.send_fds(out, [b"."], [listener.fileno()])
    os.execvp(command[0], command)


if __name__ == "__main__":
    _enter(*sys.argv[1:])
