import pickle
import subprocess
import sys
import threading

PROBE_SCRIPT = """
import os
from regstudio.models.network.child import serve_requests

class ProbeService:
    def read_standard_input(self):
        return os.read(0, 1)

serve_requests(ProbeService())
"""


def test_requests_do_not_arrive_on_standard_input():
    """Accessing file descriptor 0 must not block on the thread that reads requests."""
    command, pipe = [sys.executable, "-c", PROBE_SCRIPT], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as child:
        watchdog = threading.Timer(60, child.kill)
        watchdog.start()
        try:
            for _ in range(2):
                pickle.dump(("read_standard_input", ()), child.stdin)
                child.stdin.flush()
                assert pickle.load(child.stdout) == (b"", "")
        finally:
            watchdog.cancel()
    assert child.returncode == 0
