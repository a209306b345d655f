"""Draws as Claude Code does. SIGUSR1 starts the load named in `$HOME/load`; SIGUSR2 opens a dialog."""

import itertools
import json
import os
import random
import signal
import time

HOME, NAME = os.environ["HOME"], os.path.basename(os.getcwd())
SIGNALS = {signal.SIGUSR1, signal.SIGUSR2}
CLEAR, RULE = "\x1b[H\x1b[J", "─" * 100
BOX = f"\r\n{RULE}\r\n❯ \r\n{RULE}\r\n"
DIALOG = (
    f"{RULE}\r\n Bash command\r\n make clean\r\n\r\n Do you want to proceed?\r\n"
    " ❯ 1. Yes\r\n   2. No\r\n\r\n esc to cancel"
)
WORKING = (16, 26)  # The seconds of the recording in which a tool runs and an answer streams.


def transcript(first):
    line = "\x1b[32m●\x1b[0m Read \x1b[1msrc/module_{}.py\x1b[0m \x1b[2m(120 lines)\x1b[0m\x1b[K\r\n"
    return "".join(line.format(first + n) for n in range(30))


def spinner(frame):
    return f"\x1b[33m{'✢✳✶✻✽'[frame % 5]} Thinking…\x1b[0m ({frame // 10}s)\x1b[K\r\n"


def idle():
    yield CLEAR + transcript(0) + BOX + "  ? for shortcuts", 0


def quiet():
    yield CLEAR + transcript(0) + spinner(0) + BOX + "  esc to interrupt", random.random() / 10
    for frame in itertools.count():
        yield "\x1b[31H" + spinner(frame), 0.1


def chatty():
    yield CLEAR, 0
    for frame in itertools.count():
        screen = "\x1b[H" + transcript(frame) + spinner(frame) + BOX + "  esc to interrupt"
        yield screen, len(screen.encode()) / 60_000


def cast():
    with open(f"{HOME}/cast") as file:
        events = [(at, text) for at, _, text in map(json.loads, file.readlines()[1:]) if at < WORKING[1]]
    start = random.uniform(*WORKING)
    while True:
        yield CLEAR + "".join(text for at, text in events if at < start), 0.1
        for (at, text), (after, _) in itertools.pairwise(events):
            if at >= start:
                yield text, after - at
        start = WORKING[0]


def dialog():
    with open(f"{HOME}/drawn-{NAME}", "w") as file:
        file.write(str(time.time()))
    yield CLEAR + transcript(0) + DIALOG, 0


def load():
    with open(f"{HOME}/load") as file:
        return {"idle": idle, "quiet": quiet, "chatty": chatty, "cast": cast}[file.read()]()


def main():
    signal.pthread_sigmask(signal.SIG_BLOCK, {*SIGNALS, signal.SIGALRM})
    os.system("stty -echo")  # Terminals answer some of what a recording asks.
    with open(f"{HOME}/pid-{NAME}", "w") as file:
        file.write(str(os.getpid()))
    frames = load()
    while True:
        text, pause = next(frames, ("", 1e6))
        os.write(1, text.encode())
        signal.setitimer(signal.ITIMER_REAL, max(pause, 1e-4))
        if (got := signal.sigwait({*SIGNALS, signal.SIGALRM})) in SIGNALS:
            frames = load() if got == signal.SIGUSR1 else dialog()


if __name__ == "__main__":
    main()
