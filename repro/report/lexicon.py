"""One run's language: what it calls each category, and what each symbol says."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib.resources import files

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.stats import entropy

from repro.records.record import Lexicon, Record
from repro.report.findings import Card, Chart, Gallery
from repro.report.results import Results
from repro.report.runs import converged_values

# A report may not load torch, so it carries a sample of the ray-caster's pictures: a row for
# each category. tests/report/test_lexicon.py remakes it.
SHEET = files(__package__) / "pictures.png"
SHEET_SIDE, SHEET_COLUMNS = 64, 3

_MESSAGES_SHOWN, _CATEGORIES_SHOWN, _SYMBOLS_SHOWN = 3, 243, 40


def best_runs_language(results: Results) -> Iterator[Chart | Gallery]:
    main = results.main
    scores = converged_values(results.runs, main.metric).dropna()
    if scores.empty:
        return
    best = results.runs["id"][scores.index].iloc[scores.argmax()]
    record = next(record for record in results.records if record.id == best)
    if language := record.outcome.lexicon:
        highest = f"{main.label or main.metric}, {scores.max():.3f}"
        run = f"the run with the highest {highest} ({record.label})"
        yield symbol_chart(language, run)
        yield gallery(language, run, _has_the_sheets_pictures(record))


def _has_the_sheets_pictures(record: Record) -> bool:
    settings = record.settings
    return (
        record.game == "signaling"
        and not settings.get("pictures")
        and settings.get("values", 2) == 2
    )


def gallery(lexicon: Lexicon, run: str, illustrated: bool = True) -> Gallery:
    by_meaning: dict[tuple[int, ...], Counter[str]] = defaultdict(Counter)
    for meaning, message, count in lexicon.entries:
        by_meaning[tuple(meaning)][" ".join(str(s) for s in message if s) or "(empty)"] += count

    sheet, cards = Image.open(io.BytesIO(SHEET.read_bytes())), []
    labels = list(lexicon.attributes.values())
    for category, messages in sorted(by_meaning.items())[:_CATEGORIES_SHOWN]:
        png = io.BytesIO()
        if illustrated:
            top = SHEET_SIDE * int(np.ravel_multi_index(category, [len(v) for v in labels]))
            sheet.crop((0, top, sheet.width, top + SHEET_SIDE)).save(png, format="png")
        title = " ".join(values[i] for values, i in zip(labels, category, strict=True))
        commonest = messages.most_common(_MESSAGES_SHOWN)
        lines = [f"{count / messages.total():.0%}: {message}" for message, count in commonest]
        cards.append(Card(png.getvalue(), title, lines))
    caption = f"Each meaning's commonest messages, with their shares, in {run}."
    if len(by_meaning) > len(cards):
        caption += f" These are the first {len(cards)} of {len(by_meaning)}; its record has all."
    return Gallery("One run's lexicon", caption, cards)


def symbol_information(lexicon: Lexicon) -> dict[int, list[float]]:
    """For the commonest symbols, the bits that a count in a message gives about each attribute."""
    meanings, messages, weights = zip(*lexicon.entries, strict=True)
    information: dict[int, list[float]] = {}
    in_use = Counter(s for message in messages for s in message if s)
    for symbol, _ in sorted(in_use.most_common(_SYMBOLS_SHOWN)):
        counts = np.array([message.count(symbol) for message in messages])
        for values in np.array(meanings).T:
            joint = np.zeros((counts.max() + 1, values.max() + 1))
            np.add.at(joint, (counts, values), weights)
            apart = entropy(joint.sum(0), base=2) + entropy(joint.sum(1), base=2)
            information.setdefault(symbol, []).append(float(apart - entropy(joint.ravel(), base=2)))
    return information


def symbol_chart(lexicon: Lexicon, run: str) -> Chart:
    information = symbol_information(lexicon)
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    axes = figure.subplots()
    bits = np.array(list(information.values()) or [[0] * len(lexicon.attributes)])
    image = axes.imshow(bits.T, cmap="Blues", vmin=0, aspect="auto")
    axes.set_xticks(range(len(information)), map(str, information))
    axes.set_yticks(range(len(lexicon.attributes)), lexicon.attributes)
    axes.set_xlabel("symbol")
    figure.colorbar(image, label="bits")
    caption = f"Which symbols carry which feature in {run}: mutual information with their counts."
    return Chart("symbols", caption, figure)
