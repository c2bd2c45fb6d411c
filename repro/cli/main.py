"""The `repro` command."""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from repro import __version__
from repro.errors import ReproError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
data = typer.Typer(no_args_is_help=True, help="Make pictures.")
app.add_typer(data, name="data")

Out = Annotated[
    Path | None,
    typer.Option(help="The output folder.", show_default="out/PROFILE", file_okay=False),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Backend = Annotated[str, typer.Option(help="auto, native (C++ and CUDA) or reference (PyTorch).")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Most CPU runs at once.", show_default="one a core")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Estimate the time, and train nothing.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"repro {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Run emergent-communication experiments, and check them against their papers."""


@app.command("all")
def run_all(
    profile: Annotated[
        str | None,
        typer.Option(help="paper, compact or quick.", show_default="paper on a GPU, else compact"),
    ] = None,
    out: Out = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="How many seeds.", show_default="the profile's")
    ] = None,
    device: Device = "auto",
    backend: Backend = "auto",
    workers: Workers = None,
    dry_run: DryRun = False,
) -> None:
    """Train every study of a profile, and write its tables beside the paper's."""
    from repro.cli.training import train_and_report
    from repro.ops.backend import choose_device
    from repro.study.config import shipped_studies
    from repro.study.grid import load_study

    chosen = choose_device(device)
    profile = profile or ("paper" if chosen.type == "cuda" else "compact")
    overrides = [f"seeds={seeds}"] if seeds else []
    studies = [load_study(path, overrides) for path in shipped_studies(profile)]
    train_and_report(studies, out, chosen, backend, workers, dry_run)


@app.command()
def run(
    study: Annotated[Path, typer.Argument(help="A study's TOML file.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated."),
    ] = None,
    out: Out = None,
    device: Device = "auto",
    backend: Backend = "auto",
    workers: Workers = None,
    dry_run: DryRun = False,
) -> None:
    """Train one study, and write its tables."""
    from repro.cli.training import train_and_report
    from repro.ops.backend import choose_device
    from repro.study.grid import load_study

    studies = [load_study(study, overrides or [])]
    train_and_report(studies, out, choose_device(device), backend, workers, dry_run)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(help="An output folder with records.")],
    out: Annotated[
        Path | None, typer.Option(help="Where to write.", show_default="FOLDER", file_okay=False)
    ] = None,
) -> None:
    """Make the tables, figures and report again from records. It trains nothing."""
    from repro.cli.reporting import report_and_print

    report_and_print(folder, out)


@app.command()
def bench(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    cohorts: Annotated[
        list[int] | None,
        typer.Option(
            "--cohort",
            min=1,
            max=1024,
            help="A cohort size; may be repeated.",
            show_default="1, 16, 256",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="How often each is timed.")] = 5,
    device: Device = "auto",
) -> None:
    """Time the ops and the training step against the usual PyTorch code."""
    from repro.bench.suite import run_suite
    from repro.cli.benchmark import print_benchmark
    from repro.ops.backend import choose_device, choose_engine

    result = run_suite(
        choose_engine(choose_device(device), "native"), cohorts or [1, 16, 256], rounds
    )
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        print_benchmark(result)


@data.command()
def render(
    out: Annotated[Path, typer.Option(help="The folder for the PNG files.", file_okay=False)],
    scenes: Annotated[
        Path | None, typer.Option(help="Scenes as JSON.", show_default="the study's own")
    ] = None,
    per_category: Annotated[
        int, typer.Option(min=1, max=10_000, help="How many of the study's own scenes.")
    ] = 1000,
    device: Device = "auto",
) -> None:
    """Draw scenes as 128 px pictures."""
    from repro.data.export import export, study_scenes
    from repro.data.scene_file import read_scenes
    from repro.ops.backend import choose_device

    names, chosen = read_scenes(scenes) if scenes else study_scenes(per_category)
    export(names, chosen, out, choose_device(device))
    print(f"Wrote {len(names)} pictures to {out}")


def main() -> None:
    log = logging.getLogger("repro")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    for name in signal.SIGINT, signal.SIGTERM:
        signal.signal(name, _interrupt)
    try:
        app()
    except ReproError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(str(error), 1)


def _interrupt(*_: object) -> NoReturn:
    # SystemExit unwinds through the workers' shutdown, and no `except Exception` swallows it.
    sys.exit("Stopped. The same command carries on from here.")


def _fail(message: str, status: int) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)
