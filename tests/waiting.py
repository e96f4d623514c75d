import time


def eventually(probe, *, timeout=120, every=0.2, explain=lambda: ""):
    """Returns the probe's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < deadline, f"the condition did not come true in {timeout} s\n{explain()}"
        time.sleep(every)
    return result
