"""What every game's messages give: scores, a lexicon and a CSV. Each is for one run."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from repro.agents import Message
from repro.language.corpus import Corpus, without_end_marks
from repro.language.items import Items
from repro.records.record import Lexicon

if TYPE_CHECKING:
    from repro.train.game import Evaluation


def corpus_of(meanings: Tensor | None, messages: Message, run: int = 0) -> Corpus:
    """Without meanings, each message means its rank."""
    symbols = messages.symbols[run].cpu().numpy()
    values = np.arange(len(symbols)) if meanings is None else meanings[run].cpu().numpy()
    return Corpus.cut(symbols, values.reshape(len(symbols), -1))


def structure_scores(evaluation: "Evaluation", run: int = 0) -> dict[str, float | None]:
    if evaluation.meanings is None or evaluation.messages is None:
        return {}
    from repro.language import structure  # slow to import

    corpus, features = corpus_of(evaluation.meanings, evaluation.messages, run), evaluation.features
    if features is None:
        return structure.structure_scores(Items.of_corpus(corpus))
    return structure.with_vectors(corpus, features[run].cpu().numpy())


def lexicon_of(evaluation: "Evaluation") -> Lexicon | None:
    if evaluation.messages is None:
        return None
    labels, corpus = _labelled(evaluation, corpus_of(evaluation.meanings, evaluation.messages))
    return Lexicon(attributes=labels, entries=corpus.entries())


def messages_csv(evaluation: "Evaluation", run: int) -> str | None:
    if evaluation.messages is None:
        return None
    from repro.language.export import labelled, language_csv

    corpus, columns = corpus_of(evaluation.meanings, evaluation.messages, run), {}
    if evaluation.meanings is not None:
        labels, corpus = _labelled(evaluation, corpus)
        columns = labelled(labels, corpus.meanings.tolist())
    shares = None if evaluation.frequencies is None else evaluation.frequencies[run].cpu().numpy()
    return language_csv(without_end_marks(corpus.lists()), columns, shares)


def _labelled(evaluation: "Evaluation", corpus: Corpus) -> tuple[dict[str, list[str]], Corpus]:
    """An attribute with more values than there are messages keeps only those in use."""
    meanings, labels = corpus.meanings.copy(), {}
    for column, (name, own) in zip(meanings.T, _labels(evaluation, corpus).items(), strict=True):
        if len(own) > len(column):
            used, column[:] = np.unique(column, return_inverse=True)
            own = [own[value] for value in used]
        labels[name] = list(map(str, own))
    return labels, Corpus(corpus.messages, meanings)


def _labels(evaluation: "Evaluation", corpus: Corpus) -> Mapping[str, Sequence[object]]:
    if evaluation.meanings is None:
        return {"rank": range(1, len(corpus.meanings) + 1)}
    largest = enumerate(corpus.meanings.max(0), start=1)
    return evaluation.attributes or {f"attribute{place}": range(top + 1) for place, top in largest}
