import json
import subprocess
import sys
import types
from pathlib import Path

import pandas as pd
import pytest
import torch

from repro.analysis import output, readers
from repro.analysis.scoring import score_language
from repro.api import InputError, analyze
from repro.records.store import Store
from tests.analysis.reading import read_language
from tests.cli.test_commands import repro
from tests.golden.test_signaling import RESULTS

CORPORA = Path(__file__).parent / "corpora"
HEADER, *ROWS = (CORPORA / "language.csv").read_text().splitlines()
CLEAN = read_language(CORPORA / "language.csv")


def read(folder, text, **options):
    (folder / "file").write_bytes(text.encode())
    return read_language(folder / "file", **options)


def saved_interaction(folder, **fields):
    """As EGG saves it."""
    kind = type("Interaction", (), {"__module__": "egg.core.interaction"})
    interaction = kind()
    vars(interaction).update(fields)
    with pytest.MonkeyPatch.context() as patch:
        for name in "egg", "egg.core", "egg.core.interaction":
            patch.setitem(sys.modules, name, types.SimpleNamespace(Interaction=kind))
        torch.save(interaction, folder / "interaction")
    return folder / "interaction"


@pytest.mark.parametrize(
    "name", ["language.csv", "interaction_gpu0", "msgs.e0.csv", "language.tsv", "corpus.jsonl"]
)
def test_five_formats_hold_one_language(name):
    found = analyze(CORPORA / name)
    assert (found.messages, found.distinct, found.mean_length) == (60, 37, pytest.approx(2.4))
    assert found.topsim == (None if name == "corpus.jsonl" else pytest.approx(0.546622, abs=1e-6))
    assert read_language(CORPORA / name).messages == CLEAN.messages


def test_a_channel_games_log_gives_its_last_list(tmp_path):
    log = (CORPORA / "channel.log").read_text()
    found = score_language(read(tmp_path, log.replace("message: 0,", "message: 1,") + log))
    assert (found.l_type, found.l_token) == pytest.approx((2.5, 1.96))
    with pytest.raises(InputError, match="lacks input 1"):
        read(tmp_path, log.replace("input: 1", "input: 7"))
    with pytest.raises(InputError, match="lacks input 2"):
        read(tmp_path, log + log[: log.index("input: 2")])


@pytest.mark.parametrize(
    "lines",
    [
        ["\ufeff" + HEADER.upper(), *ROWS],
        [line.replace(",", ";") + ";;" for line in ["My language, 2nd try", "", HEADER, *ROWS, ""]],
        [line.replace(",", "\t") for line in [HEADER, *ROWS]],
        ["sep=,", HEADER, *ROWS[:9], "", ",,,", HEADER, *ROWS[9:]],
        [", ".join(f'"{cell} "' for cell in line.split(",")) for line in [HEADER, *ROWS]],
        [f",{HEADER}", *(f"{number},{row}" for number, row in enumerate(ROWS))],
        [
            HEADER,
            *(row.replace("6", "zoë").replace("8", " 0 ").replace("5", "NA") for row in ROWS),
        ],
    ],
)
def test_a_csv_as_it_is_really_saved_is_the_clean_one(tmp_path, lines):
    found = read(tmp_path, "\r\n".join(lines))
    assert (found.messages, found.attributes) == (CLEAN.messages, CLEAN.attributes)
    assert (found.meanings == CLEAN.meanings).all()


@pytest.mark.parametrize("cells", [("3", "1"), ("0,75", "0,25"), ("75%", "25 %"), ("3 000", "1e3")])
def test_frequencies_as_they_are_written(tmp_path, cells):
    found = read(tmp_path, f"message;Frequency\na;{cells[0]}\nb b b;{cells[1]}")
    assert (found.frequencies.tolist(), found.attributes) == ([0.75, 0.25], {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("message,a\n", "a header and no rows"),
        ("message,a,A\n1,x,y", "2 columns are named 'a'"),
        ("message,a\n1,x\n2,", "line 3 has no a"),
        ("message,a\n1,x,y", "line 2 has 3 cells"),
        ('message,a\n"1,x\n2,y', "not valid CSV"),
        ('message,a\n"1,2,0",x\n1 2 0,y', "line 2 has a list of symbols, and others have"),
        ("message;a\n1 2;y\n[ 1 13];x", "line 3 has a list of symbols"),
        ("message;a\n[1 2 ... 8 9];x", "was printed abridged"),
        ("trial,word\n1,ba\n2,di", "Its columns are trial; word. Give --message COLUMN"),
        ("utterance\n1 2\n3 4", "Its columns are utterance. Give --message"),
        ('{"loss": 1, "acc": 0}\n{"loss": 0, "acc": 1}', "Its columns are loss; acc"),
        ("Namespace(lr=1)\nepoch 1", "it is a log or a page, with no messages"),
        ("1 2\n\n3 4", "line 2 could be a gap or an empty message"),
        ("1 2 0\n3 0 0", "give --end-mark 0"),
        ("message,chain,a\n1,A,x\n2,B,y", "chain may be no part .* give --by COLUMN"),
        ("INPUTS\n[[1]]\nMESSAGES\n[[1]]\nINPUTS\n[[1]]", "ends before the MESSAGES"),
        ("INPUTS\n[[1]]\nMESSAGES\n[[1, 2], [", "its last MESSAGES are cut off"),
        ("message\n1\n\n2", "line 3 could be an empty row or an empty value"),
        ("message;frequency\n1;1,234", "could be thousands or a fraction"),
        ("message;frequency\n1;1.234\n2;56", "could be thousands or a fraction"),
        ("message\n1.0 3.0 0.0\n2.0 0.0 0.0", "give --end-mark 0, or none"),
        ("message,a\n1,x\n2,NA", "line 3 has no a: NA marks a missing value"),
        ("message,a\n1,c0\n2,C0", "a has both C0 and c0"),
        ("message,a,count\n1,x,3\n2,y,5", "count may be no part of a meaning: choose"),
        ("message,a,correct\n1,x,True\n2,y,False", "correct may be no part"),
        ("message,a\n1,x\nNA,y", "line 3 has no message"),
        ("message\n1 5 -1\n2 -1 -1", "give --end-mark -1"),
        ("message\na <eos>\na b <eos>", "give --end-mark <eos>"),
        ("message\n1. 0. 2.\n2. 1. 0.\n0. 3. 3.\n3. 0. 1.", "give --end-mark 0"),
        ("message;frequency\n1;12.000\n2;3.500", "could be thousands"),
        ("message,frequency\na,3\nb,2\n,5", "line 4 could be a total or an empty message"),
        ("message,a\n1,.1\n2,.2\n3,.3\n4,#DIV/0!\n5,.5\n6,.6", "line 5: a is '#DIV/0!'"),
        ("message\0", "it is not text"),
        ("[1]\n[2,", "line 2 is not one JSON array"),
        ("0\t1\t0 1\n1\t2\t1 0 2\n2\t2\t3", "give --end-mark"),
    ],
)
def test_an_ambiguous_or_broken_file_names_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("messages", "end_mark", "lengths"),
    [
        (["1 9", "0 2 9", "3 0 1"], None, [1, 2, 3]),
        (["1 0 0", "0 0 0", "3 2 1"], None, [1, 0, 3]),
        (["1 2", "2 3", "1 1"], None, [2, 2, 2]),
        (["1 0", "2 3 0"], "none", [2, 3]),
    ],
)
def test_a_tsvs_end_mark_is_found_or_given(tmp_path, messages, end_mark, lengths):
    text = "".join(f"{i}\t{i}\t{message}\n" for i, message in enumerate(messages))
    assert list(map(len, read(tmp_path, text, end_mark=end_mark).messages)) == lengths


def test_zero_is_a_symbol_in_json_lines_and_an_empty_message_can_stand_alone(tmp_path):
    assert read(tmp_path, "[0, 0, 4]\n\n[]\n").messages == [(1, 1, 2), ()]
    assert read(tmp_path, 'message\n7\n""\n8\n\n').messages == [(1,), (), (2,)]


def test_words_in_json_lines_are_never_a_header(tmp_path):
    assert read(tmp_path, '["the","message","x"]\n["x"]').messages == [(1, 2, 3), (3,)]


def test_a_likely_misreading_is_pointed_out(tmp_path):
    assert "each is one symbol" in read(tmp_path, "message\n13\n14").notes[0]


def test_a_log_that_states_its_frequencies_is_believed(tmp_path):
    log = (CORPORA / "channel.log").read_text()
    for start, shares in [
        ("the probs are:  [0.4 0.3\n 2.e-01 0.1]", [0.4, 0.3, 0.2, 0.1]),
        ("Namespace(probs='uniform')\nthe probs are: [0.25 ... 0.25]", [0.25] * 4),
        ("Namespace(probs='1,1,2,4')", [0.125, 0.125, 0.25, 0.5]),
    ]:
        found = read(tmp_path, f"{start}\n{log}")
        assert (found.frequencies, found.counts.sum()) == (pytest.approx(shares), 4)
    with pytest.raises(InputError, match="frequencies in full"):
        read(tmp_path, f"the probs are: [0.4 ... 0.1]\n{log}")


def test_guarding_against_formulas_does_not_change_a_language(tmp_path):
    language = read(tmp_path, "message,a\n-2 -2,=x\n1 -2,+y")
    again = read(tmp_path, output.as_csv(language))
    assert (again.messages, again.attributes) == ([(1, 1), (2, 1)], {"a": ["=x", "+y"]})


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(readers, "MAX_TEXT_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        read_language(CORPORA / "language.csv")


def test_gumbel_messages_and_one_hot_inputs_are_the_same_language(tmp_path):
    symbols = torch.tensor([[*m, 0, 3, 3, 3, 3][:5] for m in CLEAN.messages])
    hot = torch.cat([torch.eye(3)[column] for column in CLEAN.meanings.T], dim=1)
    gumbel = (3 * torch.eye(9)[symbols]).softmax(2)
    found = analyze(saved_interaction(tmp_path, message=gumbel, sender_input=hot))
    assert found.topsim == pytest.approx(0.546622, abs=1e-6)
    assert found.posdis == pytest.approx(score_language(CLEAN).posdis)


@pytest.mark.parametrize("shape", [(3,), (3, 1), (3, 2), (3, 1, 2)])
def test_single_symbols_have_no_end_mark(tmp_path, shape):
    symbols = torch.tensor([0, 1, 0])
    message = torch.eye(2)[symbols] if shape[-1] == 2 else symbols
    found = read_language(saved_interaction(tmp_path, message=message.view(shape)))
    assert found.messages == [(1,), (2,), (1,)]


def test_labels_are_never_taken_for_meanings(tmp_path):
    fields = {"sender_input": torch.rand(3, 2, 4, 4), "labels": torch.tensor([5, 6, 5])}
    found = analyze(saved_interaction(tmp_path, message=torch.tensor([0, 1, 2]), **fields))
    assert (found.topsim, found.probes) == (None, {})
    assert "has no meanings" in found.reading[0]


def test_a_zero_that_may_be_a_symbol_is_asked_about(tmp_path):
    meanings = torch.cartesian_prod(torch.arange(3), torch.arange(3))
    path = saved_interaction(tmp_path, message=meanings, sender_input=meanings)
    with pytest.raises(InputError, match="give --end-mark 0, or none"):
        analyze(path)
    found = analyze(path, end_mark="none")
    assert (found.distinct, found.mean_length, found.posdis) == (9, 2, 1)
    assert analyze(path, end_mark="0").distinct == 7
    with pytest.raises(InputError, match="it may be a symbol"):
        analyze(saved_interaction(tmp_path, message=meanings + torch.tensor([1, 0])))


def test_a_pipe_is_read_whole_and_links_and_pipes_are_written_through(tmp_path):
    lines = "".join(f"[{i}, {i % 7}]\n" for i in range(3000))
    (tmp_path / "link.html").symlink_to("real.html")
    command = "analyze", "/dev/stdin", "--csv", "/dev/stdout", "--html", tmp_path / "link.html"
    done = subprocess.run(
        [sys.executable, "-m", "repro", *command], input=lines, capture_output=True, text=True
    )
    assert done.stdout.splitlines()[:3001] == ["message", *(f"{i} {i % 7}" for i in range(3000))]
    assert (tmp_path / "link.html").is_symlink()
    assert "commonest messages" in (tmp_path / "real.html").read_text()


def test_a_pickle_is_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(InputError, match="holds only tensors"):
        read_language(saved_interaction(tmp_path, message=torch.ones(2, 2), aux=Touch()))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("study", ["signaling", "zipf"])
def test_a_run_is_read_and_exports_to_our_csv(tmp_path, study):
    record = Store(RESULTS / study).records()[0]
    language = read_language(Store(RESULTS / study).record_path(record.id))
    again = read(tmp_path, output.as_csv(language))
    assert (again.messages, again.attributes) == (language.messages, language.attributes)
    if study == "zipf":
        assert again.steps @ again.frequencies == pytest.approx(record.outcome.metrics["l_token"])
    else:
        assert language.steps.mean() == pytest.approx(record.outcome.metrics["length"])


def test_the_command_loads_no_torch_and_keeps_labels_as_text(tmp_path):
    hostile = "\n".join([HEADER.replace("size", "@size"), *ROWS])
    (tmp_path / "in.csv").write_text(hostile.replace("color0", "=1+<script>\x1b[2J"))
    outputs = "--html", tmp_path / "page.html", "--csv", tmp_path / "out.csv"
    done = repro("analyze", tmp_path / "in.csv", "--json", *outputs, PYTHONPROFILEIMPORTTIME="1")
    assert "torch" not in {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    found = json.loads(done.stdout)
    assert found["topsim"] == pytest.approx(0.546622, abs=1e-6)
    assert set(found["probes"]) == {"color", "shape", "@size"}

    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "Lexicon: " in page
    exported = pd.read_csv(tmp_path / "out.csv")
    assert (exported.columns[3], exported["color"][0][:3]) == ("'@size", "'=1")
    assert "\x1b" not in repro("analyze", tmp_path / "in.csv").stdout
    assert repro("analyze", tmp_path / "in.csv", "--csv", tmp_path / "in.csv").returncode == 2
