import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from repro.errors import InputError
from tests.games.objects.small import ROWS, clusters, runs_of, write_table


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path / "cache"))


def read(path, **settings):
    return runs_of(data=path, **settings)[0].settings.objects


def assert_same(first, second):
    assert first.schema == second.schema
    for a, b in zip(first[1:], second[1:], strict=True):
        np.testing.assert_array_equal(a, b)


CLEAN = "colour,size,weight\n" + "".join(
    f"{c},{s},{n * 1.25 + 0.1:.2f}\n" for n, (c, _, s) in enumerate(ROWS[::7])
)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        f"My objects,,\n\n{CLEAN},,\n".encode(),
        CLEAN.replace("colour", " Colour").replace("red", "Red", 1).replace(",", ", ").encode(),
        "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.split())).encode(),
        "".join(f"{n or 'id'},{line}\n" for n, line in enumerate(CLEAN.split())).encode(),
        "".join(f"{line},name{n or ''}\n" for n, line in enumerate(CLEAN.split())).encode(),
    ],
    ids=range(8),
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_bytes(saved)
    clean = read(tmp_path / "clean.csv")
    assert (list(clean.schema.categories), clean.schema.quantities) == (
        ["colour", "size"],
        ["weight"],
    )
    assert_same(read(tmp_path / "saved.csv"), clean)


@pytest.mark.parametrize(
    "spelling", ["{},{}.5", "${},{}.50", "{}.{},5", "{}\N{NO-BREAK SPACE}{},5"]
)
def test_thousands_may_be_grouped(tmp_path, spelling):
    rows = [(f'"{spelling.format(n, 250)}"', f"{n % 2}.0") for n in range(1, 13)]
    schema = read(write_table(tmp_path, "grams,kind", rows)).schema
    assert (schema.means, schema.categories) == ([6750.5], {"kind": ["0", "1"]})


def test_whole_numbers_are_codes_if_they_are_dense_and_repeat(tmp_path):
    rows = [(n % 20, n // 20, n * n, n % 2 / 2) for n in range(60)]
    path = write_table(tmp_path, "a,b,grams,half", rows)
    assert read(path).schema.quantities == ["grams"]
    assert read(path).schema.categories["a"][:3] == ["0", "1", "2"]
    assert read(path, quantities="A, b", categories="grams").schema.quantities == ["a", "b"]


def test_a_repeated_object_adds_to_its_frequency_and_is_never_held_out(tmp_path, caplog):
    rows = [("a", "test"), ("b", "train"), ("a", "train"), ("c", "test"), ("a", "train")]
    objects = read(write_table(tmp_path, "word,split", rows))
    assert objects.frequencies.tolist() == [2, 1, 1]
    assert objects.is_held_out.tolist() == [False, False, True]
    assert "1 objects are on both sides" in caplog.text


def test_equal_vectors_are_one_object_whatever_their_labels_and_keep_their_row(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.eye(3)[[0, 0, 1, 2]], y=[0, 1, 0, 1])
    assert read(tmp_path / "a.npz").names.tolist() == [1, 3, 4]


def test_a_coordinate_is_not_taken_for_the_class(tmp_path):
    with pytest.raises(InputError, match="set class_column"):
        read(write_table(tmp_path, "x,y,species"), target="class")


def test_a_class_column_is_hidden_from_the_agents_only_when_it_is_used(tmp_path):
    path = write_table(tmp_path, "colour,shape,label")
    assert list(read(path).schema.categories) == ["colour", "shape", "label"]
    schema = read(path, target="class", class_column="shape").schema
    assert (list(schema.categories), len(schema.classes)) == (["colour", "label"], 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("red,cube\nblue,ball\nred,ball\nblue,cube\n", "must name the columns"),
        ("0.5,1.5\n2.5,3.5\n4.5,1.5\n", "must name the columns"),
        ("a,b\nx,1\ny,\n", "line 3 has no b"),
        ("a,b\nx,1\ny,NA\n", "line 3 has no b"),
        ("a,b\nx,y\n", "not 1"),
        ("a b\nx y\nx z\n", "not by spaces"),
        ("a,frequency\nx,1\ny,-1\n", "row 2 needs a frequency over 0"),
        ("a,split\nx,train\ny,later\n", "must be train, val or test"),
        ("a,b\n" + "".join(f"x,{n}.5\n" for n in range(9)) + "y,heavy\n", "elsewhere a number"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "bad.csv")


def test_vectors_read_the_same_from_every_format(tmp_path):
    x, y = clusters(40, 6, 4)
    np.savez(tmp_path / "a.npz", features=x, labels=y)
    np.savez_compressed(tmp_path / "b.npz", x, y.astype(float)[:, None].ravel())
    np.save(tmp_path / "bare.npy", np.asfortranarray(x).reshape(40, 2, 3))
    tensors = {"X": torch.tensor(x, requires_grad=True), "y": torch.tensor(y)}
    torch.save(tensors, tmp_path / "c.pt")
    torch.save((tensors["X"].detach().to_sparse(), tensors["y"]), tmp_path / "d.pt")
    save_file(tensors, tmp_path / "e.safetensors")
    first, *others = (read(path) for path in sorted(tmp_path.glob("?.*")))
    assert len(others) == 4
    for other in others:
        assert_same(first, other)
    np.testing.assert_array_equal(read(tmp_path / "bare.npy").numbers, first.numbers)
    np.testing.assert_allclose(first.numbers[:, :-1], (x - x.mean(0)) / x.std(0), atol=1e-5)
    assert isinstance(first.numbers, np.memmap)


def test_only_training_rows_set_the_scale_and_a_constant_stays_finite(tmp_path):
    x = np.array([[0, 0.1], [2, 0.1], [4, 0.1], [100, 0.1]])
    np.savez(tmp_path / "a.npz", x=x, split=["train"] * 3 + ["test"])
    objects = read(tmp_path / "a.npz")
    assert objects.schema.means[0] == 2
    np.testing.assert_allclose(objects.numbers[:, 1], 0, atol=1e-6)


class Harmful:
    def __reduce__(self):
        return pytest.fail, ("the pickle ran",)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npy", lambda p: np.save(p, [[1, 2], [np.nan, 3]]), "row 2 has a NaN"),
        ("a.npy", lambda p: np.save(p, [1, 2, 3]), r"one array of \[rows, width\]"),
        ("a.npy", lambda p: p.write_bytes(b"1,2\n3,4\n"), "is no .npy file"),
        ("a.npz", lambda p: np.savez(p, a=np.eye(3), b=np.eye(3)), r"a \[3, 3\]; b \[3, 3\]"),
        ("a.npz", lambda p: np.savez(p, x=np.eye(2), splits=[0, 1]), 'an array "split"'),
        ("a.npz", lambda p: np.savez(p, train=np.eye(2)), 'an array "split"'),
        ("a.npz", lambda p: np.savez(p, x=np.eye(3), y=[1, 2]), "one value for each vector"),
        ("a.npz", lambda p: np.savez(p, x=np.eye(1), y=[Harmful()]), "never loaded"),
        ("a.pt", lambda p: torch.save(Harmful(), p), "never loaded"),
        ("a.xlsx", lambda p: p.write_bytes(b"PK"), "save its sheet as CSV"),
        ("pictures", lambda p: p.mkdir(), "repro data embed"),
        ("absent.csv", lambda p: None, "cannot read"),
    ],
)
def test_bad_vectors_are_refused_with_their_cause(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_a_runs_id_follows_the_files_content_and_not_its_folder(tmp_path):
    (tmp_path / "other").mkdir()
    first, moved = (runs_of(data=write_table(f))[0].id for f in (tmp_path, tmp_path / "other"))
    assert first == moved != runs_of(data=write_table(tmp_path, rows=ROWS[1:]))[0].id
