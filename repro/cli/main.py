"""The `repro` command."""

import gc
import io
import logging
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal, NoReturn

import typer

from repro import __version__
from repro.cli.columns import printable
from repro.cli.options import Device, TrainingOptions, with_training_options
from repro.errors import ReproError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
data = typer.Typer(no_args_is_help=True, help="Make pictures, and feature vectors of them.")
app.add_typer(data, name="data")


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
@with_training_options
def run_all(
    options: TrainingOptions,
    profile: Annotated[str, typer.Option(help="paper, compact or quick.")] = "compact",
    seeds: Annotated[
        int | None, typer.Option(min=1, help="How many seeds.", show_default="each study's")
    ] = None,
) -> None:
    """Train every study of a profile, and write its tables beside the papers'."""
    from repro.cli.paper_cost import say_what_the_papers_sizes_take
    from repro.study.config import shipped_studies

    _train(shipped_studies(profile), [f"seeds={seeds}"] if seeds else [], options)
    if profile != "paper" and not options.dry_run:
        say_what_the_papers_sizes_take()


@app.command("run")
@with_training_options
def run(
    options: TrainingOptions,
    study: Annotated[Path, typer.Argument(help="A study's TOML file.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated."),
    ] = None,
) -> None:
    """Train one study, and write its tables."""
    _train([study], overrides or [], options)


def _train(paths: list[Path], overrides: list[str], options: TrainingOptions) -> None:
    from repro.study.allocator import keep_freed_memory
    from repro.study.draft import read_draft

    keep_freed_memory()
    drafts = [read_draft(path, overrides) for path in paths]  # before the slow imports
    from repro.cli.training import train_and_report
    from repro.study.grid import study_of

    train_and_report([*map(study_of, drafts)], options)


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(help="Output folders with records.")],
    out: Annotated[
        Path | None,
        typer.Option(help="Where to write.", show_default="the folder", file_okay=False),
    ] = None,
    wcs: Annotated[
        Path | None, typer.Option(help="The World Color Survey's zip file, or its folder.")
    ] = None,
) -> None:
    """Make the tables, figures and report again from records. It trains nothing."""
    from repro.cli.reporting import report_and_print

    report_and_print(folders, out, wcs)


@app.command()
def status(folder: Annotated[Path, typer.Argument(help="An output folder.")]) -> None:
    """Show which runs are done, running and failed."""
    from repro.cli.status import print_status

    print_status(folder)


@app.command()
def analyze(
    files: Annotated[
        list[Path],
        typer.Argument(help="Tables, logs, arrays, EGG's or LEMURIA's files, runs or studies."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    html: Annotated[
        Path | None, typer.Option(help="Write a page with the lexicon here.", dir_okay=False)
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(help="Write the messages here, as our CSV.", dir_okay=False)
    ] = None,
    table: Annotated[
        Path | None, typer.Option(help="Write the scores here, as CSV.", dir_okay=False)
    ] = None,
    end_mark: Annotated[
        str | None, typer.Option(help="A symbol, or none.", show_default="the format's")
    ] = None,
    message: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Or A,B, to join them.", show_default="message"),
    ] = None,
    meanings: Annotated[
        str | None, typer.Option(metavar="A,B", help="The attributes.", show_default="all")
    ] = None,
    letters: Annotated[bool, typer.Option("--letters", help="Each letter is a symbol.")] = False,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Score each value's language. Or A,B.")
    ] = None,
    only: Annotated[str | None, typer.Option(metavar="A,B", help="Only these scores.")] = None,
    also: Annotated[
        str | None, typer.Option(metavar="A,B", help="Costly scores: ami, tre, harris, or all.")
    ] = None,
    bootstrap: Annotated[
        int | None, typer.Option(metavar="N", help="Give intervals, from N resamplings.")
    ] = None,
    message_distance: Annotated[
        str, typer.Option(help="For topsim: edit, normalised-edit, hamming or jaccard.")
    ] = "edit",
    meaning_distance: Annotated[
        str | None,
        typer.Option(help="hamming, jaccard, euclidean or cosine.", show_default="by their kind"),
    ] = None,
    correlation: Annotated[str, typer.Option(help="spearman or pearson.")] = "spearman",
    harris_threshold: Annotated[float, typer.Option(help="The rise that ends a word.")] = 0.5,
) -> None:
    """Score languages: lengths, topsim, posdis, bosdis, probes and more."""
    given = locals()
    from repro.analysis.request import Request

    request = Request.of(**{name: given[name] for name in Request.model_fields})
    from repro.cli.analyzing import Outputs, analyze_and_print

    analyze_and_print(files, request, as_json, Outputs(html, csv, table))


@app.command()
def doctor() -> None:
    """Check devices, compilers and kernels, and name the remedy for each gap."""
    from repro.cli.doctor import examine

    examine()


@app.command()
def bench(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    cohorts: Annotated[
        list[int] | None,
        typer.Option(
            "--cohort",
            min=1,
            max=1024,
            help="A number of runs; may be repeated.",
            show_default="1, 256",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="How often each is timed.")] = 5,
    compiled: Annotated[
        bool, typer.Option("--compile/--no-compile", help="On a GPU, time torch.compile too.")
    ] = True,
    setups: Annotated[
        bool, typer.Option("--setups", help="Time the objects game's set-ups instead.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option("--setup", help="Only this set-up; may be repeated.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Time the ops and the training step against the usual PyTorch code."""
    from repro.bench.setups import run_setups
    from repro.bench.suite import run_suite
    from repro.cli.benchmark import print_benchmark, print_setups
    from repro.ops.backend import choose_device, choose_engine

    engine = choose_engine(choose_device(device), "native")
    if setups or only:
        table = run_setups(engine, only or [], rounds)
        print(table.model_dump_json(indent=2)) if as_json else print_setups(table)
    else:
        result = run_suite(engine, cohorts or [1, 256], rounds, compiled)
        print(result.model_dump_json(indent=2)) if as_json else print_benchmark(result)


@data.command()
def render(
    out: Annotated[Path, typer.Option(help="The folder for the PNG files.", file_okay=False)],
    scenes: Annotated[
        Path | None, typer.Option(help="Scenes as JSON.", show_default="the study's own")
    ] = None,
    per_category: Annotated[
        int, typer.Option(min=1, max=10_000, help="How many of the study's own scenes.")
    ] = 1000,
    values: Annotated[int, typer.Option(min=2, max=3, help="Values of each feature.")] = 2,
    backend: Annotated[
        Literal["raycast", "vpython"], typer.Option(help="Ours, or the real vpython in Chromium.")
    ] = "raycast",
    device: Device = "auto",
) -> None:
    """Draw scenes as 128 px pictures."""
    from repro.data.export import export, study_scenes
    from repro.data.scene_file import read_scenes
    from repro.data.with_vpython import export_with_vpython
    from repro.ops.backend import choose_device

    names, chosen = read_scenes(scenes) if scenes else study_scenes(per_category, values)
    if backend == "vpython":
        export_with_vpython(names, chosen, out)
    else:
        export(names, chosen, out, choose_device(device))
    print(f"{len(names)} pictures are in {out}")


@data.command()
def embed(
    folder: Annotated[Path, typer.Argument(help="Pictures, in subfolders if they have classes.")],
    out: Annotated[Path, typer.Option(help="The .npz file to write.", dir_okay=False)],
    model: Annotated[
        str, typer.Option(help="A timm name, OWNER/NAME on the Hugging Face hub, or a folder.")
    ] = "resnet50.a1_in1k",
    device: Device = "auto",
) -> None:
    """Turn pictures into feature vectors, for the objects game."""
    from repro.cli.progress import tracked
    from repro.data.embed import embed
    from repro.ops.backend import choose_device

    count, width = embed(folder, out, model, choose_device(device), tracked)["features"].shape
    print(f"{count} vectors of {width} numbers are in {out}")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels may not fit the locale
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
    finally:
        gc.freeze()  # or leaving would take half a second, to collect torch


def _interrupt(*_: object) -> NoReturn:
    # SystemExit unwinds through the workers' shutdown, and no `except Exception` swallows it.
    sys.exit("Stopped. The same command carries on from here.")


def _fail(message: str, status: int) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
