"""Tries `--suggester llm:MODEL` on a real server: a small model that `transformers serve` runs on this machine.

The server needs `accelerate` and the extras `llm`, `text` and `web`.
The script kills the command after its third reply, resumes, and checks that the server answered no stored row twice.
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import sqlalchemy

TEXTS = {
    "weather": ["will it rain today", "how hot is it outside", "is snow forecast", "is it windy", "any sun tomorrow"],
    "music": ["play some jazz", "skip this song", "who sings this", "put on my playlist", "play that album again"],
}
KNOWN_OF_EACH = 2


def replies_in(folder: Path) -> int:
    with suppress(sqlalchemy.exc.OperationalError):
        if (folder / "acquire.db").exists():
            with sqlalchemy.create_engine(f"sqlite:///{folder}/acquire.db").connect() as connection:
                return connection.scalar(sqlalchemy.text("select count(*) from parts where role = 'suggestion'"))
    return 0


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def check(model: str, port: int, folder: Path) -> None:
    rows = [(text, name, place < KNOWN_OF_EACH) for name, texts in TEXTS.items() for place, text in enumerate(texts)]
    pool = pd.DataFrame([(text, name * is_known) for text, name, is_known in rows], columns=["text", "topic"])
    pool.to_csv(folder / "pool.csv", index=False)
    environment = os.environ | {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1", "OPENAI_API_KEY": "none"}
    command = [
        sys.executable, "-m", "acquire", "run", "pool.csv", "--target", "topic", "--text", "text", "--encoder", "tfidf",
        "--classes", ",".join(TEXTS), "--suggester", f"llm:{model}", "--audit", "0", "--no-prompt",
        "--db", "acquire.db",
    ]  # fmt: skip
    with subprocess.Popen(command, cwd=folder, env=environment) as first:
        while replies_in(folder) < 3 and first.poll() is None:
            time.sleep(0.2)
        first.kill()
    print(f"Killed after {replies_in(folder)} replies.", flush=True)
    subprocess.run(command, cwd=folder, env=environment, check=True)
    batch = pd.read_csv(folder / "pool-batch-1.csv")
    answered = (folder / "server.log").read_text().count('/v1/chat/completions HTTP/1.1" 200')
    right = sum(rows[row][1] == suggestion for row, suggestion in zip(batch["id"], batch["suggestion"], strict=True))
    print(f"{len(batch)} rows, {answered} replies served, {batch['suggestion'].count()} classes named, {right} right.")
    # The call that was under way at the kill has no stored reply, and is made again.
    assert replies_in(folder) == len(batch) <= answered <= len(batch) + 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    model = parser.parse_args().model
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    serve = ["transformers", "serve", model, "--host", "127.0.0.1", "--port", str(port), "--log-level", "info"]
    with tempfile.TemporaryDirectory() as name, (log := Path(name, "server.log")).open("w") as file:
        server = subprocess.Popen([*serve, "--device", "cpu", "--dtype", "float32"], stdout=file, stderr=file)
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    sys.exit(f"The server did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.5)
            check(model, port, Path(name))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
