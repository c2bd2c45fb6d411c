import math
import zipfile

import numpy as np
import pytest

from repro.errors import InputError
from repro.language.colour import chips, naming
from repro.language.colour.bound import bound
from repro.language.colour.survey import read_survey
from repro.report.colour.tables import languages_of
from tests.language import munsell


@pytest.mark.parametrize("chip", range(0, chips.COUNT, 7))
def test_the_stored_chips_are_those_that_munsells_notation_gives(chip):
    pytest.importorskip("colour")
    stored = np.append(chips.points()[chip], chips.screen_colours()[chip])
    np.testing.assert_allclose(stored, munsell.computed(*chips.PLACES[chip]), atol=6e-4)


def test_the_least_distances_are_those_of_the_surveys_own_table():
    found = [*map(chips.least_distance, (20, 50, 80))]
    assert found == pytest.approx([41.91, 65.83, 86.33], abs=0.05)
    assert [(~chips.far_enough(p).any(1)).sum() for p in (0, 82, 83, 85)] == [0, 0, 2, 5]


def test_a_word_for_each_chip_is_the_ceiling_and_one_word_says_nothing():
    assert naming.complexity(np.eye(330)) == pytest.approx(math.log2(330))
    assert naming.informativeness(np.eye(330)) == pytest.approx(4.829, abs=0.005)
    assert naming.informativeness(np.ones((330, 1))) == pytest.approx(0, abs=1e-9)
    assert naming.centroid_accuracy(330, 20) == 1 > naming.centroid_accuracy(4, 20) > 0.5


def test_the_bound_is_where_an_independent_computation_puts_it():
    curve = bound().complexity[::-1], bound().informativeness[::-1]
    assert np.interp([1, 2, 3, 4], *curve) == pytest.approx([0.969, 1.908, 2.784, 3.544], abs=0.01)
    on_it = curve[0][100], curve[1][100]
    assert [bound().inefficiency(*on_it), bound().epsilon(*on_it)] == pytest.approx(
        [0, 0], abs=2e-3
    )
    assert bound().inefficiency(1, 0.769) == pytest.approx(0.2 / math.hypot(1, 0.96), abs=0.01)


def test_a_rotation_moves_hues_and_keeps_greys_and_lightness():
    first = [chips.NAMES[chip] for chip in chips.rotations()[0]]
    assert [first[chips.NAMES.index(name)] for name in ("A0", "C0", "C1", "C40")] == [
        "A0",
        "C0",
        "C2",
        "C1",
    ]
    by_row = np.eye(10)[[row for row, _ in chips.PLACES]]
    found = naming.measures(by_row)
    assert found["rotated_informativeness"] == pytest.approx([found["informativeness"]] * 39)


def write_survey(folder, newline="\n", extra=""):
    """Language 7 says NA for light chips; a second speaker gives no answers, and J0 has none."""
    places = [f"{n}\t{name[0]}\t{name[1:]}\t{name}" for n, name in enumerate(chips.NAMES[::-1], 1)]
    terms = [f"7\t1\t{n}\t{'NA' if n > 165 else 'DK'}" for n in range(2, 331)] + [
        "7\t2\t5\t*",
        "7\t2\t1\t?",
    ]
    for name, lines in ("chip.txt", places), ("term.txt", [*terms, extra]):
        (folder / name).write_text(newline.join(lines), newline="")
    return folder


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_survey_reads_from_a_folder_or_a_zip_file(tmp_path, newline):
    with zipfile.ZipFile(write_survey(tmp_path, newline) / "wcs.zip", "w") as archive:
        for name in "chip.txt", "term.txt":
            archive.write(tmp_path / name, f"WCS/{name}")
    for path in tmp_path, tmp_path / "wcs.zip":
        ((number, system),) = read_survey(path).items()
        assert (number, system[0].tolist(), system[-2].tolist()) == (7, [0, 1], [1, 0])
        assert system[-1] == pytest.approx([164 / 329, 165 / 329])
    (language,) = languages_of({7: system}).to_dict("records")
    assert (language["words"], language["complexity"]) == (2, pytest.approx(329 / 330, abs=1e-4))


@pytest.mark.parametrize(
    ("extra", "message"), [("7\t1\t999\tX", "a chip 999"), ("7\t1", "line 332 of term.txt")]
)
def test_a_bad_survey_is_refused_with_its_cause(tmp_path, extra, message):
    with pytest.raises(InputError, match=message):
        read_survey(write_survey(tmp_path, extra=extra))
    with pytest.raises(InputError, match="a folder or a zip file"):
        read_survey(tmp_path / "term.txt")
