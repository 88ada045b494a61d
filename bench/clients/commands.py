"""The loop of a session, as bench/session.go describes it."""

from collections.abc import Callable


def serve(pipe: str, *commands: Callable[..., str | None]) -> None:
    by_name = {command.__name__: command for command in commands}
    with open(pipe) as lines:
        for line in lines:
            name, *arguments = line.rstrip("\n").split("\t")
            reply = None if name == "ready" else by_name[name](*arguments)
            print("done", reply, flush=True)
