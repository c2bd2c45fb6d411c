"""What every game's messages give: scores, a lexicon and a CSV. Each is for one run."""

from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from repro.agents import Message
from repro.language.corpus import Corpus, without_end_marks
from repro.records.record import Lexicon

if TYPE_CHECKING:
    from repro.train.game import Evaluation

_MOST_MESSAGES_FOR_TOPSIM = 10_000


def corpus_of(meanings: Tensor | None, messages: Message, run: int = 0) -> Corpus:
    """Without meanings, each message means its rank."""
    symbols = messages.symbols[run].cpu().numpy()
    values = np.arange(len(symbols)) if meanings is None else meanings[run].cpu().numpy()
    return Corpus.cut(symbols, values.reshape(len(symbols), -1))


def structure_scores(meanings: Tensor | None, messages: Message | None) -> dict[str, float | None]:
    if meanings is None or messages is None:
        return {}
    from repro.language import chance, correlation, disentanglement  # slow to import
    from repro.language.items import Items

    items = Items.of_corpus(corpus_of(meanings, messages))
    return {
        "topsim": correlation.topsim(items.within(_MOST_MESSAGES_FOR_TOPSIM)),
        "topsim_chance": chance.shuffled_topsim(items, {}, with_p=False).chance,
        "posdis": disentanglement.posdis(items),
        "bosdis": disentanglement.bosdis(items),
    }


def lexicon_of(evaluation: "Evaluation") -> Lexicon | None:
    if evaluation.messages is None:
        return None
    corpus = corpus_of(evaluation.meanings, evaluation.messages)
    return Lexicon(attributes=_labels(evaluation, corpus), entries=corpus.entries())


def messages_csv(evaluation: "Evaluation", run: int) -> str | None:
    if evaluation.messages is None:
        return None
    from repro.language.export import labelled, language_csv

    corpus, columns = corpus_of(evaluation.meanings, evaluation.messages, run), {}
    if evaluation.meanings is not None:
        columns = labelled(_labels(evaluation, corpus), corpus.meanings.tolist())
    shares = None if evaluation.frequencies is None else evaluation.frequencies[run].cpu().numpy()
    return language_csv(without_end_marks(corpus.lists()), columns, shares)


def _labels(evaluation: "Evaluation", corpus: Corpus) -> dict[str, list[str]]:
    if evaluation.meanings is None:
        return {"rank": [str(rank + 1) for rank in range(len(corpus.meanings))]}
    if evaluation.attributes:
        return {name: list(map(str, labels)) for name, labels in evaluation.attributes.items()}
    largest = enumerate(corpus.meanings.max(0), start=1)
    return {f"attribute{place}": list(map(str, range(top + 1))) for place, top in largest}
