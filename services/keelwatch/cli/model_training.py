"""keelwatch model train, and keelwatch model export"""

import logging
from argparse import Namespace
from pathlib import Path

from keelwatch.cli.model import described
from keelwatch.cli.output import Exit, say
from keelwatch.core.errors import InputError
from keelwatch.core.settings_file import read_settings
from keelwatch.detect.card import WEIGHTS
from keelwatch.training import loop
from keelwatch.training.corpus import Corpus
from keelwatch.training.export import export_run
from keelwatch.training.plan import PLAN, Plan, make_plan


def train(options: Namespace) -> Exit:
    _enable_progress_log()
    plan = make_plan(options.data, options.recipe, options.start, options.steps, dict(options.map))
    corpus = Corpus(plan.recipe, plan.roots, options.out)
    plan.keep_in(options.out)
    corpus.save_split(options.out)
    for part in corpus.parts:
        say(f"{part.recipe.path}: {len(part.training)} pictures to train on, {len(part.held_out)} held out")
    loop.train(corpus, options.out, plan.start)
    return _export(plan, corpus, options.out, options.out / "model", int8=None)


def export(options: Namespace) -> Exit:
    if not (options.run / WEIGHTS).exists():
        raise InputError(f"{options.run} holds no weights; it should be the --out folder of `keelwatch model train`")
    if (options.out / PLAN).exists():
        raise InputError(f"{options.out} holds a run, whose weights the model's would overwrite; choose another --out")
    _enable_progress_log()
    plan = read_settings(options.run / PLAN, Plan)
    return _export(plan, Corpus(plan.recipe, plan.roots, options.run), options.run, options.out, int8=options.int8)


def _export(plan: Plan, corpus: Corpus, run_directory: Path, output_directory: Path, *, int8: bool | None) -> Exit:
    say(described(export_run(plan, corpus, run_directory, output_directory, int8=int8)))
    say(f"Use it with: keelwatch scan --model {output_directory}")
    return Exit.OK


def _enable_progress_log() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("keelwatch").setLevel(logging.INFO)
