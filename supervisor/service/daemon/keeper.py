"""The supervisor's tiny parent: starts it again when it crashes, with the environment of the latest `run`."""

import gc
import json
import os
import sys
import time
import traceback

from .log_file import BoundedLog

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 30.0
HEALTHY_AFTER = 60.0


def keep(lock: int, root: str, git_dir: str) -> None:
    """Holds the lock until the supervisor leaves of its own accord, or cannot start at all."""
    os.set_inheritable(lock, False)
    sys.stdout = sys.stderr = BoundedLog(sys.stderr.fileno())
    env, pause, ever_served = dict(os.environ), FIRST_PAUSE, False
    while True:
        began = time.monotonic()
        reading, writing = os.pipe()
        if (child := _fork(patiently=ever_served)) == 0:
            os.close(reading)
            os._exit(_serve(lock, writing, root, git_dir, env))
        os.close(writing)
        with open(reading, "rb") as lines:
            for line in lines:
                ever_served = True
                env = json.loads(line) if line.endswith(b"\n") else env
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == 0 or (status > 0 and not ever_served) or not os.path.isdir(git_dir):
            return
        pause = FIRST_PAUSE if time.monotonic() - began > HEALTHY_AFTER else pause
        print(f"The supervisor ended with status {status}; starting it again.", file=sys.stderr, flush=True)
        time.sleep(pause)
        pause = min(pause * (2 if status > 0 else 1.3), LONGEST_PAUSE)


def _fork(*, patiently: bool) -> int:
    while True:
        try:
            return os.fork()
        except OSError:  # Out of processes or memory.
            if not patiently:
                raise
            time.sleep(1)


def _serve(lock: int, to_keeper: int, root: str, git_dir: str, env: dict[str, str]) -> int:
    try:
        os.environ.clear()
        os.environ.update(env)
        gc.disable()  # Until it listens: starting makes almost no garbage.
        from .main import serve

        return serve(lock, to_keeper, root, git_dir)
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stderr.flush()


if __name__ == "__main__" and os.fork() == 0:  # The client's own child ends at once, and leaves no zombie.
    keep(int(sys.argv[1]), *sys.argv[2:])
