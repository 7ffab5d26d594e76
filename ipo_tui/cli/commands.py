"""The function of each command. It gets the parsed arguments, and may return an exit status."""

from argparse import Namespace
from collections.abc import Callable

from ipo_tui.cli import catalogue, completion, data, deployment, doctor, evaluation, search, sweep

COMMANDS: dict[str, Callable[[Namespace], int | None]] = {
    "run": search.run,
    "demo": search.demo,
    "resume": search.resume,
    "reply": search.reply,
    "pause": search.pause,
    "inject": search.inject,
    "replay": search.replay,
    "runs": catalogue.list_runs,
    "show": catalogue.show,
    "fork": catalogue.fork,
    "import": catalogue.import_history,
    "rename": catalogue.rename,
    "delete": catalogue.delete,
    "cache": catalogue.clear_cache,
    "audit": data.audit,
    "confusion": data.confusion,
    "changes": data.changes,
    "explain": data.explain,
    "queue": data.queue,
    "label": data.label,
    "relabel": data.label,
    "exclude": data.exclude,
    "add": data.add,
    "reword": data.reword,
    "ban": data.ban,
    "undo": data.undo,
    "redo": data.redo,
    "eval": evaluation.evaluate,
    "occlude": evaluation.occlude,
    "predict": deployment.predict,
    "threshold": deployment.threshold,
    "export": deployment.export,
    "sweep": sweep.sweep,
    "doctor": doctor.doctor,
    "completion": completion.print_script,
}
