"""The kinds of file that researchers publish."""

import gzip
import json
import pickle
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from repro.api import InputError, analyze, score, score_table
from repro.cli.main import app
from tests.analysis.reading import read_language

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
ROWS = [[1, 12, 0], [3, 0], [0], [12, 1, 3, 0]]
CODE = [(1, 2), (3,), (), (2, 1, 3)]


def picked(found, right):
    return {n: picked(found[n], x) if isinstance(x, dict) else found[n] for n, x in right.items()}


def about(right):
    return {
        n: about(x) if isinstance(x, dict) else pytest.approx(x, abs=1e-6) for n, x in right.items()
    }


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_has_its_right_values(name, zipped, tmp_path, monkeypatch):
    data, right = (CASES / name).read_bytes(), EXPECTED[name]["right"]
    (tmp_path / name).write_bytes(gzip.compress(data) if zipped else data)
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(app, EXPECTED[name]["args"], catch_exceptions=False)
    if name.startswith("labels-as-meanings"):  # which candidate was the target is not known
        right = right | dict.fromkeys(["topsim", "posdis", "bosdis"])
    assert picked(json.loads(done.stdout), right) == about(right)


def table(spell):
    return "message;a\n" + "".join(f"{spell(row)};x{n}\n" for n, row in enumerate(ROWS))


def joined(mark):
    return lambda row: mark.join(map(str, row))


TEXTS = {
    "lists": table(str),
    "tuples": table(lambda row: str(tuple(row))),
    "words": table(lambda row: str([*map(str, row)])),
    "arrays": table(lambda row: str(np.array(row, float))),
    "their reprs": table(lambda row: repr(np.array(row, np.int32))),
    "their items": table(lambda row: str([*np.array(row)])),
    "tensors": table(lambda row: f"tensor({row}, device='cuda:0')"),
    "their scalars": table(lambda row: str([*torch.tensor(row)])),
    "R's": table(lambda row: f"c({joined(', ')(row)})" if row[1:] else "0"),
    "batches of one": table(lambda row: f"tensor([{row}])"),
    "savetxt": "\n".join(" ".join(f"{x:.18e}" for x in [*row, 0, 0, 0][:4]) for row in ROWS),
    "tabs": "\n".join(joined("\t")([*row, 0, 0, 0][:4]) for row in ROWS),
    "columns": json.dumps({"message": dict(enumerate(ROWS))}, indent=1),
    "R's row names": '"a"\t"message"\n'
    + "".join(f'"{n}"\tx\t"{joined(" ")(r)}"\n' for n, r in enumerate(ROWS)),
    "Markdown": "| message | a |\n|---|:--|\n"
    + "".join(f"| {joined(' ')(r)} | x |\n" for r in ROWS),
    "commas": table(joined(",")),
    "commas and spaces": table(joined(", ")),
    "dots": table(joined(".")),
    "dashes": table(joined("-")),
    "lines": "\n".join(map(joined(" "), ROWS)) + "\n\n",
    "lines with commas": "\n".join(map(joined(","), ROWS)),
    "lines of arrays": "\n".join(str(np.array(row)) for row in ROWS),
    "one array": json.dumps(ROWS, indent=1),
    "objects": "\n".join(json.dumps({"Message": r, "a": n}) for n, r in enumerate(ROWS)),
    "an array of objects": json.dumps([{"message": row} for row in ROWS], indent=1),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_messages_as_programs_print_them(tmp_path, kind):
    (tmp_path / "file").write_text(TEXTS[kind])
    language = read_language(tmp_path / "file", end_mark=0)
    assert (language.messages, language.symbols) == (CODE, ["1", "12", "3"])


def test_a_column_for_each_position_and_a_list_for_each_meaning(tmp_path):
    (tmp_path / "file").write_text('S1,S2,input\na,c,"[1, 0, 7]"\nb,NA,"[0, 1, 8]"\n')
    language = read_language(tmp_path / "file", message="S1,S2")
    assert (language.messages, language.meanings.tolist()) == ([(1, 2), (3,)], [[0, 0], [1, 1]])


def test_letters_keep_their_accents_and_nan_is_a_word(tmp_path):
    (tmp_path / "file").write_text("word\nnan\nq\u0301a n\n")
    language = read_language(tmp_path / "file", message="word", letters=True)
    assert (language.messages, language.symbols) == ([(1, 2, 1), (3, 2, 1)], ["n", "a", "q\u0301"])


def test_a_log_of_attributes_gives_its_last_whole_list(tmp_path):
    log = (CASES / "attribute-log-a.log").read_text()
    (tmp_path / "file").write_text(log.replace("message: 1,", "message: 9,9,") + log)
    assert analyze(tmp_path / "file") == analyze(CASES / "attribute-log-a.log")
    (tmp_path / "file").write_text(log + log[: log.index("input: 1,0")])
    with pytest.raises(InputError, match="has 4 messages, and the one before 16"):
        analyze(tmp_path / "file")


def saved(folder, array):
    np.save(folder / "file.npy", array)
    return folder / "file.npy"


def ragged(rows):
    return np.array([*rows, None], dtype=object)[:-1]


@pytest.mark.parametrize(
    "array",
    [
        ragged(ROWS),
        ragged([*map(tuple, ROWS)]),
        ragged([np.array(row, ">i2") for row in ROWS]),
        ragged([[*np.array(row, np.float32)] for row in ROWS]),
        np.array([[*row, -1, -1, -1][:4] for row in ROWS]),
        np.array([[*row, *[np.nan] * 3][:4] for row in ROWS]),
    ],
)
def test_lazimpas_arrays_have_ranks(tmp_path, array):
    language = read_language(saved(tmp_path, array))
    assert (language.messages, language.frequencies[0]) == (CODE, pytest.approx(12 / 25))


def test_other_arrays_have_none(tmp_path):
    junk = read_language(saved(tmp_path, np.array([[*row, 7, 7, 7][:4] for row in ROWS])))
    assert (junk.messages, junk.frequencies) == (CODE, None)
    unmarked = read_language(saved(tmp_path, ragged([[0, 5], [5]])))
    assert (unmarked.messages, unmarked.frequencies) == ([(1, 2), (2,)], None)


def test_a_ragged_arrays_pickle_is_never_run_nor_trusted(tmp_path):
    class Reduced:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    touch, pointers = (Path.touch, (tmp_path / "ran",)), (np.ndarray, ((1,), "O", b"12345678"))
    for rows in [Reduced(*touch)], [Reduced(*pointers)], [[[1]]], ["ab"], [ragged([[1], []])]:
        with pytest.raises(InputError, match=r"more than rows of numbers|it is damaged"):
            read_language(saved(tmp_path, ragged(rows)))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="pass the limit"):
        read_language(saved(tmp_path, ragged([[1] * 1000] * 30_000)))
    (tmp_path / "file.pkl").write_bytes(pickle.dumps(ROWS))
    with pytest.raises(InputError):
        read_language(tmp_path / "file.pkl")


def test_python_takes_an_interaction_and_any_of_its_arrays_for_meanings():
    inputs = torch.cartesian_prod(torch.arange(3), torch.arange(4))
    message = torch.nn.functional.pad(inputs + torch.tensor([1, 4]), (0, 1))
    pictures, extra = torch.rand(12, 3, 4, 4), {"shape": inputs[:, 1]}
    seen = types.SimpleNamespace(message=message, sender_input=inputs, labels=None)
    assert analyze(seen).numbers() == score(message, inputs, end_mark=0).numbers()
    seen = types.SimpleNamespace(
        message=message, sender_input=pictures, labels=inputs[:, 0], aux_input=extra
    )
    assert analyze(seen).topsim is None
    assert analyze(seen, meanings=["labels", "shape"]).posdis == 1
    with pytest.raises(InputError, match="Its arrays are: shape, sender_input, labels"):
        analyze(seen, meanings="colour")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("npy-padded-a.npy", {"letters": True}, "--letters does not apply to a NumPy file"),
        ("attribute-log-a.log", {"by": "epoch"}, "--by does not apply to a log"),
        ("plain-lines-a.txt", {"meanings": "a"}, "--meanings does not apply"),
        ("column-name-a.csv", {"message": "word"}, "no 'word' among trial, fruit, basket, label"),
        ("letters-a.csv", {"message": "message", "by": "age"}, "--by: there is no 'age'"),
        ("letters-a.csv", {"only": "topsin"}, "there is no score 'topsin'; choose among"),
        ("letters-a.csv", {"correlation": "kendall"}, "'spearman' or 'pearson'"),
        ("letters-a.csv", {"leters": True}, "leters: unknown key"),
    ],
)
def test_an_option_that_cannot_work_is_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        analyze(CASES / name, **options)


PAIRS = [(a, b) for a in range(3) for b in range(3)]


@pytest.mark.parametrize(
    "line",
    [
        lambda a, b: f'{a + 1} {b + 5},"{a}, {b}"',
        lambda a, b: f'{a + 1} {b + 5},"{a}.0,{b}.0"',
        lambda a, b: json.dumps({"message": [a + 1, b + 5], "outcome": {"a": a, "b": b}}),
    ],
)
def test_one_cell_may_hold_several_attributes(tmp_path, line):
    rows = [line(*pair) for pair in PAIRS]
    text = "\n".join(rows if rows[0].startswith("{") else ["message,meaning", *rows])
    (tmp_path / "file").write_bytes(gzip.compress(text.encode()))
    assert analyze(tmp_path / "file", only="posdis").posdis == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('message,meaning\na,"0,1"\nb,"1,1"', "could be a fraction or two attributes"),
        ("message\n1 3 <eos> <pad>\n1 4 5 <eos>\n2 <eos> <pad> <pad>", "give --end-mark <eos>"),
        ("0,1,2\n4,5,6\n4,4,6", "may be a header: give --message 0,1,2"),
        ('"color" "message"\n"1" 0 "1 9"', "save it as CSV"),
        ("0.0 1.0;3 4 0;1;1\n1.0 0.0;3 5 0;1;1", "has a list of symbols"),
        ("message,Participant ID,a\n1,P1,x\n2,P2,y", "give --by COLUMN"),
        ("Namespace(n_features=3)\ninput: 0 -> message: 1,0 -> output: 0", "lacks input 1"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, text, message):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=message):
        read_language(tmp_path / "file")


def test_only_a_distribution_is_taken_for_one(tmp_path):
    symbols = np.array([[*row, 0, 0, 0][:4] for row in ROWS])
    for array in symbols[:, None], symbols[..., None], np.eye(13, dtype=int)[symbols]:
        assert read_language(saved(tmp_path, array)).messages == CODE
    for array in np.stack([symbols] * 3), np.random.default_rng(0).normal(size=(4, 3, 9)):
        with pytest.raises(InputError, match="neither symbols nor distributions"):
            read_language(saved(tmp_path, array))


def test_three_symbols_between_tabs_are_not_lemurias(tmp_path):
    (tmp_path / "file").write_text("1\t5\t9\n1\t6\t9\n2\t5\t9")
    assert [*map(len, read_language(tmp_path / "file").messages)] == [3] * 3


def test_score_reads_strings_as_a_table_would():
    assert score([str([a + 1, b + 5]) for a, b in PAIRS], PAIRS, end_mark=None).posdis == 1


def test_a_row_whose_attribute_is_all_is_no_total(tmp_path):
    (tmp_path / "file").write_text("message,q,frequency\nba,all,50\nko,some,30\nmu,none,20")
    assert read_language(tmp_path / "file").counts.sum() == 100


def test_groups_share_the_kinds_of_their_attributes(tmp_path):
    rows = [
        (g, a, b) for g in (10, 2) for a in range(4) for b in range(4) if g == 10 or a in (0, b)
    ]
    lines = [f"{g},{a + 1} {b + 5},{a / 2 + 0.25},b{b}" for g, a, b in rows]
    (tmp_path / "file").write_text("\n".join(["generation,message,size,b", *lines]))
    found = analyze(tmp_path / "file", by="generation", only="topsim")
    assert all("with Hamming distance" in scores.notes["topsim"] for scores in found.values())
    assert score_table(found)["generation"].tolist() == [10, 2]
