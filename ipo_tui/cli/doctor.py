"""`ipo-tui doctor`: what this machine offers. It calls no service, and only `--bench` downloads."""

import locale
import os
import platform
import shutil
import sqlite3
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from ipo_tui import __version__, paths
from ipo_tui.cli.flags import flagged
from ipo_tui.cli.output import Reporter, print_json, say, size_text
from ipo_tui.data.files import existing
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.llm import model_files
from ipo_tui.llm.specs import KEY_NAMES
from ipo_tui.run.creation import checked
from ipo_tui.run.database import OLDEST_SQLITE
from ipo_tui.run.options import config_file, default_settings
from ipo_tui.run.summary import Json
from ipo_tui.settings import DEFAULT_CAPTIONER, DEFAULT_LLM, GPU_LLM, Settings
from ipo_tui.ui.actions import read_keymap
from ipo_tui.vision.specs import is_present


def bench(settings: Settings, report: Json, problems: list[str]) -> Json:
    """Gives what could be measured. The reason for the rest goes to `problems`."""
    from ipo_tui.experiments import speed
    from ipo_tui.vision.devices import choose_device

    device, precision = report["device"]["device"], report["device"]["precision"]
    provider, _, name = (report["llm"]["llm"] if report["llm"] else "none").partition(":")
    checks: list[speed.Check] = []
    timings: list[speed.Timing] = []
    try:
        with Reporter() as reporter, memory_advice():
            checks.append(speed.check_kernel(device))
            found, timings = speed.time_vision(settings.model, device, precision, reporter)
            checks += found
            if provider == "local":
                own = settings.llm_device
                on = device if own == "auto" else choose_device(own, "--llm-device")
                timings.append(speed.time_llm(name, on, reporter))
    except (UserError, RuntimeError) as error:  # a kernel that fails is what this is here to find
        problems.append(f"The benchmark stopped: {str(error).splitlines()[0]}")
    problems += (f"{device} computes wrongly: the {x.name} is {x.value:.6g}." for x in checks if not x.passed)
    return {"model": settings.model, "checks": list(map(vars, checks)), "timings": list(map(vars, timings))}


def bench_lines(found: Json) -> Iterator[str]:
    for check in found["checks"]:
        yield f"{'ok' if check['passed'] else 'WRONG':8}{check['name']}: {check['value']:.6g}"
    for each in found["timings"]:
        gain = each["stock"] / each["ours"] if each["unit"] == "s" else each["ours"] / each["stock"]
        yield f"{gain:.1f}×".ljust(8) + "{work}: {ours:.4g} {unit}, stock {stock:.4g}".format_map(each)


T = TypeVar("T")

_LIBRARIES = ("torch", "transformers", "open_clip_torch", "textual")
_LITTLE_SPACE = 10**9


def doctor(args: Namespace) -> int:
    problems: list[str] = []

    def tried(check: Callable[[], T]) -> T | None:
        try:
            return check()
        except UserError as error:
            problems.append(str(error))
            return None

    settings = flagged(tried(default_settings) or Settings(""), args)
    tried(read_keymap)
    tried(lambda: checked(settings))
    tried(lambda: settings.classes and existing(settings.classes, "classes a CSV file"))
    report: Json = {
        "versions": {
            "ipo-tui": __version__,
            "python": platform.python_version(),
            "sqlite": sqlite3.sqlite_version,
        }
        | {name: version(name) for name in _LIBRARIES},
        "config": str(config_file()) if config_file().exists() else None,
        "device": _device(settings, problems),
        "llm": tried(lambda: _llm(settings)),
        "models": _models(settings),
        "keys": {name: bool(os.environ.get(name, "").strip()) for name in KEY_NAMES},
        "disk": _disk(),
        "terminal": _terminal(),
    }
    known = len(problems)
    if args.bench:
        report["bench"] = bench(settings, report, problems)
    failed = len(problems) > known
    report["problems"] = [*dict.fromkeys(problems), *_worries(report)]
    if args.json:
        print_json(report)
        return int(failed)
    for heading, lines in _sections(report).items():
        for row, line in enumerate(lines):
            say(f"{'' if row else heading:10}{line}")
    return int(failed)


def _device(settings: Settings, problems: list[str]) -> Json:
    from ipo_tui.vision.devices import choose_device, choose_precision, cuda_problems, gpus

    try:
        device = choose_device(settings.device)
    except UserError as error:
        problems.append(str(error))
        device = choose_device("auto")
    cards = [{"device": name, "name": card, "bytes": size} for name, card, size in gpus()]
    problems += cuda_problems()
    return {"device": device, "precision": choose_precision(settings.precision, device), "gpus": cards}


def _llm(settings: Settings) -> Json:
    from ipo_tui.search.models import choose_llm
    from ipo_tui.vision.devices import choose_device

    if settings.llm != "auto":
        return {"llm": settings.llm, "reason": "a flag or the config file names it"}
    if settings.llm_device == "auto":
        return vars(choose_llm(choose_device(settings.device)))
    return vars(choose_llm(choose_device(settings.llm_device, "--llm-device")))


def _models(settings: Settings) -> dict[str, bool]:
    def present(spec: str) -> bool:
        try:
            return (
                bool(model_files.present_folder(spec[6:])) if spec.startswith("local:") else is_present(spec)
            )
        except UserError:
            return False

    llms = settings.llm, GPU_LLM, DEFAULT_LLM, settings.captioner, DEFAULT_CAPTIONER
    specs = settings.model, Settings.model, "clip", *(each for each in llms if each.startswith("local:"))
    return {spec: present(spec) for spec in specs}


def _disk() -> Json:
    from huggingface_hub.constants import HF_HUB_CACHE

    folders = {
        "runs": paths.runs_folder(),
        "cache": paths.cache_folder(),
        "sweeps": paths.sweeps_folder(),
        "models": Path(HF_HUB_CACHE).absolute(),
    }
    return {
        name: {
            "path": str(folder),
            "bytes": paths.bytes_in(folder),
            "free_bytes": shutil.disk_usage(next(filter(Path.exists, (folder, *folder.parents)))).free,
        }
        for name, folder in folders.items()
    }


def _terminal() -> Json:
    from rich.console import Console

    console, size = Console(), shutil.get_terminal_size()
    return {
        "interactive": sys.stdin.isatty() and sys.stdout.isatty(),
        "term": os.environ.get("TERM"),
        "columns": size.columns,
        "lines": size.lines,
        "colours": None if console.no_color else console.color_system,
        "encoding": locale.getencoding(),
        "tmux": "TMUX" in os.environ,
        "ssh": "SSH_CONNECTION" in os.environ,
    }


def _worries(report: Json) -> Iterator[str]:
    terminal = report["terminal"]
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        yield f"SQLite is {sqlite3.sqlite_version}, and runs need {oldest}; use another build of Python."
    on_cuda = report["device"]["device"].startswith("cuda")
    if on_cuda and report["llm"] and report["llm"]["llm"] == GPU_LLM and not find_spec("fla"):
        yield "Qwen3.5 has only its slow reference kernels; run `pip install flash-linear-attention`."
    if terminal["interactive"] and (terminal["columns"] < 80 or terminal["lines"] < 24):
        yield "The screen needs 80×24; enlarge the window."
    if terminal["interactive"] and terminal["colours"] == "standard":
        yield "The terminal offers 16 colours, too few for thumbnails; set TERM=xterm-256color."
    if terminal["encoding"].lower() not in ("utf-8", "utf8"):
        yield "The locale is not UTF-8; set LANG=C.UTF-8."
    if tight := [name for name, each in report["disk"].items() if each["free_bytes"] < _LITTLE_SPACE]:
        yield f"Under 1 GB is free for {', '.join(tight)}; try `ipo-tui cache clear`."
    if paths.runs_folder().stat().st_mode & 0o077:
        yield f"Others can look into {paths.runs_folder()}; run chmod 700 on it."


def _sections(report: Json) -> dict[str, list[str]]:
    device, terminal = report["device"], report["terminal"]
    traits = [
        f"{terminal['term']}, {terminal['columns']}×{terminal['lines']}"
        if terminal["interactive"]
        else "none",
        f"colours: {terminal['colours'] or 'none'}",
        terminal["encoding"],
        *(name for name in ("tmux", "ssh") if terminal[name]),
    ]
    return {
        "Versions": [f"{name} {number}" for name, number in report["versions"].items()],
        "Config": [report["config"] or f"none at {config_file()}"],
        "Device": [
            f"{device['device']} in {device['precision']}",
            *(f"{gpu['device']}: {gpu['name']}, {size_text(gpu['bytes'])}" for gpu in device["gpus"]),
        ],
        "LLM": ["{llm}, since {reason}".format_map(report["llm"])] if report["llm"] else [],
        "Models": [f"{'here' if here else 'absent':8}{spec}" for spec, here in report["models"].items()],
        "Keys": [f"{'set' if there else 'unset':8}{name}" for name, there in report["keys"].items()],
        "Disk": [
            f"{name:8}{size_text(each['bytes'])} used, {size_text(each['free_bytes'])} free: {each['path']}"
            for name, each in report["disk"].items()
        ],
        "Terminal": [", ".join(traits)],
        "Bench": list(bench_lines(report["bench"])) if "bench" in report else [],
        "Problems": report["problems"] or ["none found"],
    }
