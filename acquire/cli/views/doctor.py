"""Words the doctor's findings."""

from collections.abc import Mapping

from acquire.cli import output
from acquire.errors import counted
from acquire.storage.records import Json


def show_findings(found: Json) -> None:
    system = found["system"]
    machine = f"{system['platform']}, {system['cores']} cores, {system['memory_gib']} GiB"
    output.say(f"acquire {system['acquire']}, Python {system['python']}, {machine}")
    output.say(f"Packages: {_versions(found['packages'])}")
    output.say("Extras: " + "; ".join(f"[{name}] {_versions(needs)}" for name, needs in found["extras"].items()))
    output.say("Environment: " + (", ".join(map("=".join, found["environment"].items())) or "nothing is set"))
    if found["database"]:
        output.say(f"Database: {_database(found['database'])}")
    if build := found["torch"]:
        cuda = " ".join([f"for CUDA {build['cuda']}", *build["architectures"]]) if build["cuda"] else "without CUDA"
        triton = "with" if build["triton"] else "without"
        output.say(f"torch {build['version']}: built {cuda}, {triton} Triton, {counted(build['threads'], 'thread')}")
        _show_devices(found["devices"])
    output.say("\nNo problem was found." if found["ok"] else f"\n{counted(len(found['problems']), 'problem')}:")
    for problem in found["problems"]:
        output.say(f"- {problem}", style="red")


def _versions(packages: Mapping[str, str | None]) -> str:
    return ", ".join(f"{name} {version or 'missing'}" for name, version in packages.items())


def _database(database: Json) -> str:
    kind = f"{'SQLite' if database['kind'] == 'sqlite' else 'PostgreSQL'} {database['version']}"
    if database["format"] is None:
        return f"{kind}, with nothing stored yet"
    age = "" if database["format"] == database["latest_format"] else ", which the next command upgrades"
    return f"{kind}, {counted(database['campaigns'], 'campaign')} in format {database['format']}{age}"


def _show_devices(devices: list[Json]) -> None:
    names = (device["device"] + (f" ({device['name']})" if device["name"] else "") for device in devices)
    output.say(f"Devices: {', '.join(names)}\n")
    on_cpu = {check["check"]: check["seconds"] for check in devices[0]["checks"]}

    def row(device: str, check: Json) -> list[str]:
        times = ["" if check[key] is None else f"{check[key]:.3f}" for key in ("first_seconds", "seconds")]
        compared = ""
        if check["difference"] is not None:
            speed = on_cpu[check["check"]] / max(check["seconds"], 1e-4)
            compared = f"{speed:.1f} times as fast, differs by {check['difference']:.1g}"
        return [device, check["check"], "FAILED" if check["error"] else "ok", *times, compared]

    rows = [row(device["device"], check) for device in devices for check in device["checks"]]
    header = ["device", "check", "result", "first (s)", "again (s)", "against the CPU"]
    shown = slice(None if len(devices) > 1 else -1)
    output.table(header[shown], [cells[shown] for cells in rows])
