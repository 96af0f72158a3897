"""The commands and their flags. Most are only a call of the function of their name in `svrnn_jax`."""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import svrnn_jax
from svrnn_jax.errors import UserError

type Argument = dict[str, Any]
"""The keywords of `add_argument`."""

ARGUMENTS: dict[str, Argument] = {
    "model": {"type": Path, "metavar": "MODEL", "help": "a model folder, or a workdir that has model/"},
    "data": {"type": Path, "nargs": "+", "metavar": "DATA", "help": "recordings, or folders of them"},
    "--labels": {
        "type": lambda text: text if text == "folders" else Path(text),
        "action": "append",
        "metavar": "FILE",
        "help": "a labels file, a BORIS or ELAN file, or a folder of them; may be repeated. "
        "`folders` takes each recording's folder as its label",
    },
    "--gaps": {
        "type": lambda text: text.lower().replace("unlabeled", "unlabelled"),
        "choices": ("none", "unlabelled"),
        "help": "whether nothing happens between the labels, or nobody looked",
    },
    "--fps": {"type": float, "help": "frames a second, where neither the recordings nor the labels say"},
    "--up": {
        "type": str.lower,
        "choices": ("x", "y", "z", "-x", "-y", "-z", "none"),
        "metavar": "AXIS",
        "help": "the vertical, such as z or --up=-y, or none for a view from above",
    },
    "--confidence": {"type": float, "help": "a joint with a lower one is missing (default: 0.2)"},
    "--out": {"type": Path, "required": True, "metavar": "DIR", "help": "for the tables and report.html"},
    "--workdir": {"type": Path, "metavar": "DIR", "help": "for the model and results (default: runs/NAME)"},
    "--levels": {"type": lambda text: text.split(","), "metavar": "A,B", "help": "nest levels, coarse first"},
    "--folds": {"type": int, "metavar": "N", "help": "cross-validate; 0 skips scoring (default: hold out 1/5)"},
    "--config": {"metavar": "NAME|FILE", "help": "its settings; with no DATA, run that experiment"},
    "--data_dir": {"type": Path, "metavar": "DIR", "help": "for an experiment's data set (default: $SVRNN_DATA_DIR)"},
    "--ahead": {"type": int, "metavar": "N", "help": "next_label looks this many frames on (default: 1)"},
    "--observe": {"type": int, "required": True, "metavar": "N", "help": "how many frames are seen first"},
    "--frames": {"type": int, "required": True, "metavar": "N", "help": "how many are generated"},
    "--samples": {"type": int, "metavar": "K", "help": "how many futures (default: 3)"},
    "--label": {"metavar": "NAME", "help": "steer to this class, or to LEVEL=NAME"},
    "--given": {"metavar": "ENTITY", "help": "goes on as recorded, and the others answer"},
    "--seed": {"type": int, "help": "of the futures (default: 0)"},
    "--count": {"type": int, "metavar": "N", "help": "how many (default: 20)"},
    "--entities": {"type": int, "metavar": "N", "help": "room for this many at once (default: as in training)"},
    "--forecast": {"type": int, "metavar": "N", "help": "also give the mean forecast of this many frames"},
    "--plugin": {"type": Path, "action": "append", "metavar": "FILE.py", "help": "is run first, to add your own parts"},
}


class Command(NamedTuple):
    """One command of `svrnn`."""

    summary: str
    run: Callable[..., None]
    """Is called with the arguments that were given, as keywords."""
    arguments: str
    """Names from `ARGUMENTS`."""
    changes: dict[str, Argument] = {}
    takes_settings: bool = False
    """Whether `run` also gets `flags`, the words of each `--config.any.field=VALUE`."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Declare the command's arguments."""
        for name in (*self.arguments.split(), "--plugin"):
            spellings = dict.fromkeys([name, name.replace("_", "-")])
            parser.add_argument(*spellings, **ARGUMENTS[name] | self.changes.get(name, {}))
        if self.takes_settings:
            parser.epilog = "--config.any.field=VALUE changes a setting."


def _call(name: str, **arguments: Any) -> None:
    if "model" in arguments:
        from svrnn_jax.cli.process import set_up_process

        set_up_process()
    result = getattr(svrnn_jax, name)(**arguments)
    print(result if isinstance(result, str) else result.text)
    if "out" in arguments and arguments["out"].is_dir():
        print(f"\nReport: {arguments['out'].resolve() / 'report.html'}")


def _demo(flags: list[str], workdir: Path = Path("runs/demo")) -> None:
    from svrnn_jax.cli.configs import bundled_config
    from svrnn_jax.cli.experiment import run_config

    run_config(bundled_config("demo"), "", flags, workdir)


def _train(
    data: list[Path],
    flags: list[str],
    workdir: Path | None = None,
    config: str = "",
    data_dir: Path | None = None,
    **options: Any,
) -> None:
    from svrnn_jax.cli import configs
    from svrnn_jax.cli.experiment import run_config
    from svrnn_jax.cli.process import join_hosts, set_up_process

    found = configs.find_config(config) if config else None
    if not data:
        if found is None or options:
            raise UserError("Give DATA, a folder of recordings, or only --config NAME to run an experiment.")
        run_config(*found, flags, workdir or configs.default_workdir(*found), data_dir)
        return
    set_up_process()
    join_hosts()
    workdir = workdir or Path("runs", data[0].resolve().stem)
    settings = (configs.model_settings(configs.load_config(*found)) if found else {}) | configs.parse_flags(flags)
    say = partial(print, end="\n\n", flush=True)
    print(svrnn_jax.train(data, workdir=workdir, settings=settings, say=say, **options).text)
    model = workdir.resolve() / "model"
    print(f"\nModel: {model}" if model.exists() else "\nThis estimator's model is not saved.")
    print(f"Report: {workdir.resolve() / 'report.html'}")


def _stream(**arguments: Any) -> None:
    import jax

    from svrnn_jax.api.stream import Stream, answers
    from svrnn_jax.cli.process import set_up_process

    set_up_process()
    # Handing so small a step to another thread takes longer than the step.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    stream = Stream(**arguments)
    print("Ready.", file=sys.stderr, flush=True)
    try:
        for line in answers(stream, sys.stdin.buffer):
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    except (BrokenPipeError, KeyboardInterrupt):
        # Whoever reads has stopped. Python would flush again on its way out, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


COMMANDS = {
    "demo": Command(
        "Train and score on synthetic two-person scenes, with no data and no network.",
        _demo,
        "--workdir",
        {"--workdir": {"help": "for the results (default: runs/demo)"}},
        takes_settings=True,
    ),
    "inspect": Command(
        "Show what is read from recordings and labels.",
        partial(_call, "inspect"),
        "data --labels --gaps --fps --confidence --out",
        {"--out": {"required": False, "help": "for report.html, with animations"}},
    ),
    "train": Command(
        "Train on your recordings and labels, with a score from those held out.",
        _train,
        "data --labels --gaps --fps --up --confidence --workdir --levels --folds --config --data_dir",
        {"data": {"nargs": "*"}},
        takes_settings=True,
    ),
    "evaluate": Command(
        "Score a trained model against labels.",
        partial(_call, "evaluate"),
        "model data --labels --out --gaps --fps --up",
    ),
    "predict": Command(
        "Label recordings with a trained model.", partial(_call, "predict"), "model data --out --fps --up --ahead"
    ),
    "generate": Command(
        "Continue recordings: the mean forecast, and sampled futures.",
        partial(_call, "generate"),
        "model data --fps --up --out --observe --frames --samples --label --given --seed",
        {"--out": {"help": "for the futures and report.html"}},
    ),
    "stream": Command(
        "Label a live signal: one JSON line in and one out, for each frame.",
        _stream,
        "model --entities --fps --forecast",
    ),
    "suggest": Command(
        "List the stretches most worth labelling next.",
        partial(_call, "suggest"),
        "model data --labels --gaps --fps --up --out --count",
        {"--out": {"metavar": "FILE", "help": "a new labels file to fill in"}},
    ),
    "export": Command(
        "Write the streaming step as ONNX.",
        partial(_call, "export"),
        "model --entities --out",
        {"--out": {"metavar": "FILE.onnx", "help": "the file to write"}},
    ),
}
