"""`ipo-tui doctor --bench`: check the device, and time the main work on it."""

from collections.abc import Iterator

from ipo_tui.cli.output import Reporter
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.run.summary import Json
from ipo_tui.settings import Settings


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
