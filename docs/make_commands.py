"""Writes commands.md from the commands themselves. A test fails when the two differ."""

from pathlib import Path

from typer.main import get_command

from acquire.cli.commands import app


def page() -> str:
    lines = ["# Commands", "", "Made by `make docs`, from the text of `acquire COMMAND --help`."]
    commands = get_command(app).commands
    flags = {name: [described(p) for p in c.params if not p.hidden] for name, c in commands.items()}
    shared = [flag for flag in flags["status"] if flag[0].startswith(("--db", "--json"))]
    lines += ["", "Every command takes these:", *table(shared)]
    for name, command in commands.items():
        lines += ["", f"## acquire {name}", "", command.help, *table([f for f in flags[name] if f not in shared])]
    return "\n".join([*lines, ""])


def described(parameter) -> tuple[str, str]:
    if parameter.param_type_name == "argument":
        return parameter.metavar, parameter.help
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    default = f" Default: {parameter.default}." if parameter.default else ""
    return f"{names} {parameter.metavar or ''}".strip(), parameter.help + default


def table(flags: list[tuple[str, str]]) -> list[str]:
    rows = ["| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in flag)) for flag in flags]
    return ["", "| argument | meaning |", "| --- | --- |", *rows] if rows else []


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page(), encoding="utf-8")
