"""One table, as people and their programs really save it."""

import gzip
import itertools

import pytest

from repro.api import InputError, analyze
from tests.analysis.reading import read_language

ROWS = [(f"{1 + c} {5 + s}", c, s) for c, s in itertools.product(range(4), repeat=2)]
WORDS = "café", "rouge", "vert", "bleu"


def table(header, line):
    return "\n".join([header, *(line(i, *row) for i, row in enumerate(ROWS))]) + "\n"


CLEAN = table("message,color,shape", lambda i, m, c, s: f"{m},{WORDS[c]},{s}")


def scores(folder, content):
    (folder / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
    found = analyze(folder / "file")
    return found.messages, found.mean_length, found.topsim, found.posdis, [*found.probes.values()]


SAVED = {
    "clean": CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "pipes": CLEAN.replace(",", "|"),
    "some decomposed": CLEAN.replace("é", "e\u0301", 2),
    "some capitals": CLEAN.replace("rouge", "Rouge", 1).replace("vert", "VERT", 2),
    "some floats": table("message,a,b", lambda i, m, c, s: f"{m},{c}{'.0' * (i % 2)},{s}"),
    "float symbols": table(
        "message,a,b", lambda i, m, c, s: f"{m.replace(' ', '.0 ') if i % 2 else m},{c},{s}"
    ),
    "pandas twice": table(",Unnamed: 0,message,a,b", lambda i, m, c, s: f"{i},{i},{m},{c},{s}"),
    "ids": table("message,id,a,b", lambda i, m, c, s: f"{m},{i},{c},{s}"),
    "names": table("message,object,a,b", lambda i, m, c, s: f"{m},thing{i},{c},{s}"),
    "labels": table("message,label,a,b", lambda i, m, c, s: f"{m},{c}-{s},{c},{s}"),
    "dummies": table(
        "message,a0,a1,a2,a3,b",
        lambda i, m, c, s: ",".join(map(str, [m, *(c == k for k in range(4)), s])),
    ),
    "totals first": table(
        "message,a,b,Freq.\nTotal messages,,,16\nMean,,,1", lambda i, m, c, s: f"{m},{c},{s},1"
    ),
    "a split": table(
        "message,a,b,set", lambda i, m, c, s: f"{m},{c},{s},{'test' if i % 5 else 'train'}"
    ),
    "LEMURIA's, with more": table("msg,cat,idx,b", lambda i, m, c, s: f"{m} 0,{c},{i // 2},{s}"),
    "LEMURIA's, headed": table(
        "index\tcategory\tmessage", lambda i, m, c, s: f"{i}\t{c} {s}\t{m} 0"
    ),
    "three decimals": table(
        "message,a,b,frequency", lambda i, m, c, s: f"{m},{c},{s},{30 / (i + 1):.3f}"
    ),
    "a total": table("message,a,b,frequency", lambda i, m, c, s: f"{m},{c},{s},1") + "Total,,,16",
}


@pytest.mark.parametrize("how", SAVED)
def test_it_scores_as_the_clean_one(tmp_path, how):
    assert scores(tmp_path, SAVED[how]) == (16, 2, pytest.approx(1), 1, [1, 1])


def test_the_attributes_can_be_chosen(tmp_path):
    (tmp_path / "file").write_text(
        table("message,A,b,count", lambda i, m, c, s: f"{m},{c},{s},{i % 3}")
    )
    assert analyze(tmp_path / "file", meanings=["A", "b"]).probes == {"a": 1, "b": 1}
    with pytest.raises(InputError, match="no 'c' among a, b, count"):
        analyze(tmp_path / "file", meanings=["c"])


def test_a_word_is_no_total_unless_it_is_the_sum(tmp_path):
    assert scores(tmp_path, "message,frequency\na,8\nb,4\ntotal,2")[0] == 14


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x93NUMPY\x01\x00", "it is damaged, or no array of messages"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip file"),
        (bytes(range(256)), "it is not text in UTF-8"),
    ],
)
def test_other_bytes_are_named(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_language(tmp_path / "file")
