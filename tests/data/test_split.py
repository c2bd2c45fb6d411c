import itertools

import pytest
import torch

from repro.data.pictures import Rendered
from repro.data.split import draw_split, require_possible
from repro.data.world import World
from repro.errors import InputError
from tests.conftest import CPU


def world_of(meanings, sizes=None):
    names = {f"a{place}": list("0123456789") for place in range(len(meanings[0]))}
    return World(names, meanings, sizes or [5] * len(meanings))


def minimal_pairs(world, is_base):
    """For each attribute, the pairs of base categories that differ in it alone."""
    base = torch.tensor(world.meanings)[is_base]
    differs = base != base[:, None]
    return (differs[differs.sum(2) == 1].sum(0) // 2).tolist()


@pytest.mark.parametrize(
    ("values", "by_parity", "by_need", "pairs"), [(2, 16, 16, 5), (3, 81, 131, 99)]
)
def test_parity_lets_any_feature_be_ignored_and_the_other_split_none(
    values, by_parity, by_need, pairs
):
    world = Rendered(5, values).world
    for is_base in draw_split(list(range(6)), world, CPU).is_base:
        assert (is_base.sum(), minimal_pairs(world, is_base)) == (by_parity, [0] * 5)
    bases = draw_split(list(range(6)), world, CPU, "necessary").is_base
    assert len(bases.unique(dim=0)) > 3
    for is_base in bases:
        assert (is_base.sum(), minimal_pairs(world, is_base)) == (by_need, [pairs] * 5)


def test_categories_of_unequal_size_keep_their_own_pictures_apart():
    sizes = [5, 17, 9, 6, 30, 5]
    split = draw_split([3], world_of(list(itertools.product(range(3), range(2))), sizes), CPU)
    for category, start in enumerate([0, *itertools.accumulate(sizes[:-1])]):
        training, evaluation = (
            side.members[0, category, : side.sizes[0, category]].tolist() for side in split[1:]
        )
        assert sorted(training + evaluation) == list(range(start, start + sizes[category]))
        assert len(training) == round(0.8 * sizes[category]) * split.is_base[0, category]


def test_a_single_attribute_trains_on_every_class():
    assert draw_split([0], world_of([(0,), (1,), (2,)]), CPU).is_base.all()


def test_zipf_gives_the_base_categories_each_rank_once_by_seed():
    split = draw_split([0, 1, 0], Rendered(5).world, CPU, zipf=True)
    for weights, is_base in zip(split.training.target_weights, split.is_base, strict=True):
        assert sorted((1 / weights[is_base]).round().tolist()) == list(range(1, 17))
        assert not weights[~is_base].any()
    assert len(split.training.target_weights.unique(dim=0)) == 2
    assert split.training.distractor_weights.unique().tolist() == [0, 1]


@pytest.mark.parametrize("counts", [(2, 10), (3, 8), (2, 2, 6)])
def test_parity_trains_on_every_value_of_unequal_attributes(counts):
    world = world_of(list(itertools.product(*map(range, counts))))
    require_possible(world, "parity")
    for is_base in draw_split(list(range(6)), world, CPU).is_base:
        trained = torch.tensor(world.meanings)[is_base]
        assert tuple(len(column.unique()) for column in trained.T) == counts


@pytest.mark.parametrize(
    ("rule", "meanings", "message"),
    [
        ("parity", [(0, 0), (1, 1), (1, 2)], "only one category"),
        ("parity", [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)], "never train on a1 2"),
        ("necessary", [(0, 0), (1, 1)], "differ in a0 alone"),
    ],
)
def test_a_split_that_some_seed_could_not_make_is_refused(rule, meanings, message):
    require_possible(world_of(meanings), "none")
    with pytest.raises(InputError, match=message):
        require_possible(world_of(meanings), rule)
