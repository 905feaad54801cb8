// Talks to the server, one request at a time: it sends the session's moves in order, and otherwise asks for news.

const PATIENCE = 30_000;
const REFUSALS = [400, 413, 422];

// Gives `{status, body}`. The status is 0 if no whole reply came.
export async function request(address, body) {
  const post = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(address, { ...post, signal: AbortSignal.timeout(PATIENCE) });
    // A proxy's refusal need not be JSON.
    return { status: response.status, body: await (response.ok ? response.json() : response.json().catch(() => ({}))) };
  } catch {
    return { status: 0, body: {} };
  }
}

export class Link {
  #session;
  #isWanted = false;
  #wake = () => {};

  constructor(session) {
    this.#session = session;
  }

  // Makes the next request now, or as soon as the present one has ended.
  hurry() {
    this.#isWanted = true;
    this.#wake();
  }

  async run(onNews) {
    for (;;) {
      this.#isWanted = false;
      await this.#exchange(this.#session.nextMove());
      onNews();
      if (this.#isWanted || (!this.#session.trouble && this.#session.nextMove())) continue;
      await new Promise((resolve) => setTimeout((this.#wake = resolve), this.#pause()));
    }
  }

  async #exchange(move) {
    let reply = await this.#send(move);
    let refusal = null;
    if (move && REFUSALS.includes(reply.status)) {
      refusal = reply.body.error ?? "The server refused it.";
      reply = await this.#send(null); // The row comes back as it is now, not as it was.
    }
    if (reply.status === 200) this.#session.receive(reply.body, move, refusal);
    else this.#session.trouble = { status: reply.status, error: reply.body.error };
  }

  #send(move) {
    const { mark, after, ...sent } = move ?? {};
    return request("queue", { ...this.#session.visit(), move: move ? sent : null });
  }

  #pause() {
    const { trouble, queue, waiting } = this.#session;
    if (trouble) return 1000;
    if (queue.is_choosing && waiting.length < 3) return 250;
    return document.hidden ? 15_000 : 3000;
  }
}
