"""Turns a trained run into plain data, with the measures of its code."""

from repro.games.epochs import plain
from repro.games.zipf import untrained
from repro.games.zipf.informativeness import informative_symbols, summarise
from repro.games.zipf.settings import ZipfSettings
from repro.games.zipf.training import CohortTraining, greedy_code
from repro.language import codes
from repro.language.abbreviation import randomisation_test
from repro.ops.speak import END
from repro.records.record import Lexicon, Outcome


def outcome_of(training: CohortTraining, run: int, s: ZipfSettings) -> Outcome:
    outcome, alone = training.outcome(run), slice(run, run + 1)
    if outcome.reported_epoch is None:
        return outcome
    cohort, backend = training.cohort[alone], training.cohort.engine.backend
    weights = cohort.layout.unpack(training.reported["weights"][alone])
    speech = greedy_code(cohort, weights)
    code = untrained.code_of(speech)

    found = summarise(*informative_symbols(cohort, weights, speech))._asdict()
    by_position = found.pop("by_position")
    shares = codes.frequencies(s.n_inputs, s.distribution)
    found |= randomisation_test(codes.lengths_of(code), shares)._asdict()
    found["distance"] = untrained.listener_distance([code], untrained.LISTENERS, backend)
    channel = s.n_inputs, s.alphabet, s.max_len
    found |= untrained.reference_distances(*channel, untrained.LISTENERS, backend)

    lexicon = Lexicon(
        attributes={"rank": [str(rank + 1) for rank in range(s.n_inputs)]},
        entries=[([rank], [*message, END], 1) for rank, message in enumerate(code)],
    )
    return outcome.model_copy(
        update={
            "metrics": outcome.metrics | dict(zip(found, plain(found.values()), strict=True)),
            "lexicon": lexicon,
            "series": {"informative": plain(by_position)},
        }
    )
