"""Records with chosen numbers, to test what reads them."""

from repro.records.record import Outcome, Provenance, Record

DESIGN = dict.fromkeys(["frozen", "adversarial", "entropy", "confidence", "baseline"], False)
DESIGN["pretraining"] = "none"


def made_up(seed=0, metrics=None, profile="compact", study="signaling", failed=False, **settings):
    metrics = {"ce": 0.95} if metrics is None else metrics
    return Record(
        id="-".join(map(str, [seed, *(DESIGN | settings).values()])),
        game="signaling",
        study=study,
        profile=profile,
        axes=list(DESIGN),
        seed=seed,
        settings=DESIGN | settings,
        outcome=Outcome(
            failed=failed,
            first_losses=[0.5, None],
            epochs={"ce": [0.5, metrics["ce"]] if metrics else []},
            reported_epoch=2 if metrics else None,
            metrics=metrics,
            lexicon=None,
        ),
        provenance=Provenance(
            version="0",
            torch="0",
            device="cpu",
            backend="native",
            cohort_size=1,
            training_seconds=1,
            evaluation_seconds=1,
        ),
    )
