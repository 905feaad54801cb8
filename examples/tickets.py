"""Made-up support tickets, and a stand-in for the person who labels them. See docs/tutorials/texts.md.

python tickets.py make         writes tickets.csv, with no topics
python tickets.py fill FILE    fills in the topics of a batch file
"""

import csv
import random
import sys

# For each topic: how common it is, what its tickets are about, and what went wrong.
TOPICS = {
    "delivery": (
        8,
        ["my parcel", "the courier", "tracking", "the package", "your driver", "my order", "the box", "the shipment"],
        ["is a week late", "never came", "went to a neighbour", "is stuck at customs", "has the wrong address"],
    ),
    "billing": (
        6,
        ["the invoice", "my card", "the receipt", "the monthly fee", "the direct debit", "my order", "the VAT"],
        ["was charged twice", "shows too much", "was declined", "is in dollars", "has the wrong address"],
    ),
    "login": (
        4,
        ["my password", "the reset link", "my account", "the SMS code", "my username", "the app", "single sign-on"],
        ["is locked", "has expired", "is not recognised", "was declined", "never came"],
    ),
    "damage": (
        2,
        ["the screen", "the lid", "the box", "the handle", "the glass", "one hinge"],
        ["is cracked", "arrived broken", "has a deep scratch", "fell off", "is bent"],
    ),
}
OPENINGS = ["", "", "Hello, ", "Hi team, ", "Sorry to bother you but ", "For the second time: ", "Good morning, "]
CLOSINGS = ["", "", " Please help.", " Can you look into it?", " Thanks!", " This is urgent.", " What should I do?"]


def tickets() -> list[tuple[str, str]]:
    """The same 600 messages each time, each with its topic."""
    chance = random.Random(0)
    made = []
    for topic in chance.choices(list(TOPICS), [weight for weight, _, _ in TOPICS.values()], k=600):
        _, subjects, problems = TOPICS[topic]
        opening, subject, problem, closing = map(chance.choice, (OPENINGS, subjects, problems, CLOSINGS))
        message = f"{opening}{subject} {problem}.{closing}"
        made.append((message[0].upper() + message[1:], topic))
    return made


def write(path: str, rows: list[dict]) -> None:
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


TICKETS = tickets()
match sys.argv[1:]:
    case ["make"]:
        write("tickets.csv", [{"id": id, "message": message, "topic": ""} for id, (message, _) in enumerate(TICKETS)])
    case ["fill", path]:
        with open(path, newline="", encoding="utf-8-sig") as file:
            batch = [row | {"topic": TICKETS[int(row["id"])][1]} for row in csv.DictReader(file)]
        write(path, batch)
    case _:
        sys.exit(__doc__)
