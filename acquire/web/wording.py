"""Rewords the library's messages for people in a browser, who have no flags or commands to type."""

import re

from acquire.errors import without_passwords

# Advice that has a counterpart in the browser.
_REWORDED = {
    r"Say which with --decimal comma or --decimal point\.": "Write it with no grouping, and with a decimal point.",
    r"See --decimal\.": "",
    r"Raise --budget\.": "Raise the budget.",
    r"until --budget is raised": "until the budget is raised",
    r"start with --types '[^=]*=(\w+)'": r"read it as “\1”",
    r"start with --text '[^']*'": "read it as “text”",
    r"start with --ignore '[^']*'": "only show the column",
    r"(?:start )?with --task (?:regress or --task classify|regress|classify)": "choose the kind of answer",
    r"name another column with --id": "read another column as the row's id",
    r"name a column of texts with --text": "read a column as “text”",
    r"Add --simulate to replay those answers, .*? or empty": "Choose a new column for the answers, or empty",
    r"Use the ids as `acquire ask` wrote them, and check --name\.": "Is it a batch of this campaign, with its ids?",
    r"tell it with --overrule \(in Python, overrule=True\)": "upload it again and let it overrule corrections",
    r"Say who answers, with --by\.": "Give the name of the person who answered.",
    r"until `acquire review`(?: settles it)?": "until a review settles it",
    r"for `history`, `export` and the report": "for the downloads and the report",
    r"`history` shows that now, and `export` once there is an answer\.": "",
    r"`history` and `export --all` show that; plain `export` has only finished trials\.": "",
    r"or start with --encoder FOLDER or --encoder tfidf": "or read the texts without a language model",
    r"use `ask --given`": "give it when you ask for a batch",
    r"If it is new, add it to the space first\.": "If you used another, say so in the trial's notes.",
    r"tell the right value": "correct it",
    r"so it is no feature": "so it is shown but not learned from",
}
_IN_SETUP = {
    r"Say which with --(?:dates|decimal) .*": "Say which under “How the file is written”.",
    r"See --decimal\.": "Check the decimal mark under “How the file is written”.",
    r"Say so, as in --context .*": "Fill in two values of it in the file, such as its lowest and its highest.",
    r"add --missing (?:'[^']*'|[\w-]+)": "give it as the mark for that under “How the file is written”",
}
_NOUNS = {"by": "name", "find": "class to find", "classes": "list of classes", "until": "goal", "batch": "batch size"}
# A user's own text stands in quotes, and may look like a flag.
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")
_TYPED = re.compile(r"(?<![\w-])--([a-z][a-z-]*)|`[^`]*`")
_SENTENCE_END = re.compile(r"(?<=[.?])\s+(?=[A-Z`-])|\n")
_CLAUSE_START = re.compile(r"; |, (?:or|and|as with) | or, ")


def for_setup(message: str) -> str:
    """Point a message's advice to the fields that only the set-up page has."""
    return _reworded(message, _IN_SETUP)


def plain(message: object) -> str:
    """Return a message with its cause, and without the advice that only a terminal could follow."""
    text = _reworded(without_passwords(str(message)), _REWORDED)
    masked = _QUOTED.sub(lambda quoted: "x" * len(quoted[0]), text)
    starts = [0, *(end.end() for end in _SENTENCE_END.finditer(masked))]
    spans = zip(starts, [*starts[1:], len(text)], strict=True)
    sentences = (_without_flags(text[start:end], masked[start:end], is_cause=start == 0) for start, end in spans)
    return " ".join(filter(None, map(str.strip, sentences)))


def _reworded(text: str, replacements: dict[str, str]) -> str:
    for pattern, replacement in replacements.items():
        text = re.sub(pattern, replacement, text)
    return text


def _without_flags(sentence: str, masked: str, *, is_cause: bool) -> str:
    """Cut a sentence before the clause that names a flag. In the one that gives the cause, a flag becomes a noun."""
    if not (typed := list(_TYPED.finditer(masked))):
        return sentence
    if clauses := list(_CLAUSE_START.finditer(masked, 0, typed[0].start())):
        return f"{sentence[: clauses[-1].start()]}."
    if not is_cause:
        return ""
    for found in reversed(typed):
        noun = f"the {_NOUNS.get(found[1], found[1].replace('-', ' '))}" if found[1] else found[0].strip("`")
        sentence = sentence[: found.start()] + (noun if found.start() else noun.capitalize()) + sentence[found.end() :]
    return sentence
