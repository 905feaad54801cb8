"""Each batch strategy against brute force on small cases, and what they all promise."""

import itertools
import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import entropy, multivariate_normal

import acquire
from acquire.loops.labelling.settings import LabellingSettings
from acquire.registry import method_of
from acquire.strategies import Bald, Coverage, Ei, Request, Thompson, Ucb
from acquire.strategies.information import ClassInformation
from acquire.strategies.pool.badge import Badge
from acquire.strategies.pool.batchbald import BatchBald
from acquire.strategies.pool.epig import Epig
from acquire.strategies.pool.lcmd import Lcmd
from acquire.surrogates import Categorical, Gaussian

NAMES = [m["name"] for m in acquire.methods()["strategies"] if "labelling" in m["kinds"] and m["name"] != "auto"]
NOISE = 0.3


def asking(x, size, classes=3, draws=12, pending=(), answered=(), seed=0):
    """Under random linear models. With no `classes`, it is a regression."""
    x = np.asarray(x, dtype=np.float32)
    weights = torch.randn(draws, x.shape[1], classes or 1, generator=torch.Generator().manual_seed(1))

    def outputs(rows):
        values = rows @ weights
        return values if classes else torch.cat([values, torch.full_like(values, NOISE)], -1)

    taken = np.array([*answered, *pending], dtype=np.int64)
    return Request(
        features=x,
        open_rows=np.setdiff1d(np.arange(len(x)), taken),
        taken_rows=taken,
        pending_rows=np.array(pending, dtype=np.int64),
        size=size,
        seed=seed,
        device=torch.device("cpu"),
        draws=outputs,
        likelihood=Categorical(classes) if classes else Gaussian(),
        answers=torch.tensor([0, 0, 1, 2, 2]) if classes else torch.tensor([-1.0, 1.0]),
        classes=["a", "b", "c"][:classes],
    )


def points(count, features=4, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features))


def outputs_of(request):
    """`[rows, draws, outputs]`, with probabilities for classes."""
    outputs = request.draws(torch.from_numpy(request.features)).transpose(0, 1).double()
    return (outputs.softmax(-1) if request.classes else outputs).numpy()


def greedily(worth, request):
    """The batch that adds most to `worth(rows)` at each step."""
    rows = list(request.pending_rows)
    for _ in range(request.size):
        rows.append(max((row for row in request.open_rows if row not in rows), key=lambda row: worth([*rows, row])))
    return rows[len(request.pending_rows) :]


def joint_information(p):
    """Between the draw and the answers of `[rows, draws, classes]`, by listing every combination."""
    combinations = itertools.product(range(p.shape[2]), repeat=len(p))
    chances = [np.prod([p[row, :, label] for row, label in enumerate(c)], axis=0).mean() for c in combinations]
    return entropy(chances) - entropy(p, axis=2).mean(1).sum()


@pytest.mark.parametrize("pending", [(), (5,)])
def test_batchbald_is_greedy_on_the_joint_information(pending):
    request = asking(points(40), 4, pending=pending)
    p, batch = outputs_of(request), BatchBald(saturation=0).select(request)
    assert batch.rows == greedily(lambda rows: joint_information(p[rows]), request)
    before = joint_information(p[list(pending)]) if pending else 0
    assert sum(batch.scores) == pytest.approx(joint_information(p[[*pending, *batch.rows]]) - before, rel=1e-3)


def test_batchbald_s_sampled_combinations_agree_with_the_listed_ones():
    p = outputs_of(asking(points(12) / 2, 1))
    joint = ClassInformation(torch.from_numpy(p).float(), 200, torch.Generator().manual_seed(0))
    for row in range(6):
        joint.pick(row)
    exact = [joint_information(p[[*range(6), row]]) - joint_information(p[:6]) for row in (6, 7, 8)]
    assert joint.exact_gains(torch.tensor([6, 7, 8])).tolist() == pytest.approx(exact, rel=0.1)


def test_batchbald_in_regression_is_greedy_on_the_log_determinant():
    request = asking(points(30), 4, classes=0, pending=[3])
    means = outputs_of(request)[..., 0]

    def information(rows):
        return np.linalg.slogdet(np.eye(len(rows)) + np.cov(means[rows], bias=True) / NOISE)[1] / 2

    assert BatchBald(saturation=0).select(request).rows == greedily(information, request)


def test_epig_is_the_mean_mutual_information_with_the_targets_and_below_bald():
    request = replace(asking(points(9), 1), targets=points(5, seed=1).astype(np.float32))
    p, targets = outputs_of(request), outputs_of(replace(request, features=request.targets))

    def mutual(a, b):
        joint = a.T @ b / len(a)
        return entropy(joint.ravel(), np.outer(joint.sum(1), joint.sum(0)).ravel())

    scores = Epig().scores(request)
    assert scores == pytest.approx([np.mean([mutual(row, target) for target in targets]) for row in p], abs=1e-5)
    many = asking(points(50), 1, classes=30)
    assert (scores < Bald().scores(request)).all() and (Epig().scores(many) < Bald().scores(many)).all()


def test_epig_in_regression_and_its_blindness_to_what_the_targets_lack():
    request = replace(asking([[1, 0], [0, 5], [1, 1]], 1, classes=0, draws=400), targets=np.float32([[2, 0]]))
    means, target = outputs_of(request)[..., 0], outputs_of(replace(request, features=request.targets))[0, :, 0]
    expected = []
    for row in means:
        both = np.cov([row, target], bias=True) + NOISE * np.eye(2)
        apart = sum(multivariate_normal(cov=variance).entropy() for variance in both.diagonal())
        expected.append(apart - multivariate_normal(cov=both).entropy())
    assert Epig().scores(request) == pytest.approx(expected, abs=1e-4)
    assert (Epig().select(request).rows, Bald(spread="top").select(request).rows) == ([0], [1])


def test_coverage_is_greedy_on_the_covered_square_margin():
    request = asking(points(30, 2), 5, answered=[0], pending=[1])
    x, p = request.features.astype(float), np.sort(outputs_of(request).mean(1))
    weights, distances = (1 - p[:, -1] + p[:, -2]) ** 2, np.linalg.norm(x[:, None] - x, axis=-1)
    width = 0.4 * np.sort(distances[np.triu_indices(30, 1)])[217]
    kernel = np.exp(-(distances**2) / (2 * width**2))
    assert Coverage().select(request).rows == greedily(
        lambda rows: weights[2:] @ kernel[[0, *rows], 2:].max(0), request
    )


def test_badge_samples_by_the_square_distance_between_real_gradients():
    request = asking(points(6), 2, draws=1)
    logits, gradients = request.draws(torch.from_numpy(request.features))[0], []
    for row, x in zip(logits, torch.from_numpy(request.features), strict=True):
        change = torch.zeros(4, 3, requires_grad=True)
        torch.nn.functional.cross_entropy(row + x @ change, row.argmax()).backward()
        gradients.append(change.grad.flatten())
    gradients = torch.stack(gradients)
    first = int(gradients.norm(dim=1).argmax())
    chances = (gradients - gradients[first]).square().sum(1)
    batches = [Badge().select(replace(request, seed=seed)).rows for seed in range(600)]
    assert {batch[0] for batch in batches} == {first}
    assert np.bincount([b[1] for b in batches], minlength=6) / 600 == pytest.approx(chances / chances.sum(), abs=0.06)


def test_lcmd_takes_the_farthest_row_of_the_largest_cluster():
    request = asking(points(60), 6, classes=0, answered=[0, 1], pending=[2])
    x, centres = request.features, [0, 1, 2]
    for _ in range(6):
        squares = ((x[:, None] - x[centres]) ** 2).sum(-1)
        largest = np.bincount(squares.argmin(1), squares.min(1)).argmax()
        centres.append(np.where(squares.argmin(1) == largest, squares.min(1), 0).argmax())
    assert Lcmd().select(request).rows == centres[3:]


def test_ei_ucb_and_thompson_on_a_pool():
    request = asking(points(40), 3, classes=0, pending=[7])
    values = outputs_of(request)[..., 0]
    assert Ei().select(request).rows == greedily(lambda rows: values[rows].max(0).clip(min=1).mean(), request)
    assert Ei(goal="min").select(request).rows == greedily(
        lambda rows: (-values[rows]).max(0).clip(min=1).mean(), request
    )

    def bound(rows):
        c = np.cov(values[rows], bias=True)
        explained = c[-1, :-1] @ np.linalg.solve(c[:-1, :-1] + NOISE * np.eye(len(rows) - 1), c[-1, :-1])
        return values[rows[-1]].mean() + 2 * math.sqrt(c[-1, -1] - explained)

    assert Ucb().select(request).rows == greedily(bound, request)
    winners = list(dict.fromkeys(values.argmax(0)))
    assert Thompson().select(asking(points(40), 2, classes=0, pending=winners[:1])).rows == winners[1:3]


@pytest.mark.parametrize("strategy", [Ei, Ucb, Thompson])
def test_finding_a_class_means_the_rarest_unless_one_is_named(strategy, caplog):
    request = asking(points(200), 5)
    sure = replace(request, draws=lambda x: 3 * x[:, :3] + request.draws(x) / 10)
    for settings, wanted in [({}, 1), ({"find": "C"}, 2)]:
        assert (sure.features[strategy(**settings).select(sure).rows, :3].argmax(1) == wanted).all()
    assert len(strategy(find="z").select(sure).rows) == 5 and "No row is labelled 'z' yet" in caplog.text


def built(name):
    return method_of(LabellingSettings(schema={}, task="classify", folder=".", strategy=name), "strategy", {}).instance


@pytest.mark.parametrize("name", NAMES)
def test_every_strategy_gives_different_rows_and_fills_a_batch_from_copies(name):
    x = np.tile(points(50), (10, 1))
    assert len({row % 50 for row in built(name).select(asking(x, 10)).rows}) == 10
    assert len(set(built(name).select(asking(np.zeros((9, 4)), 5, pending=[0])).rows) - {0}) == 5


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"random", "thompson", "likeliest"}))
def test_a_pending_row_keeps_every_strategy_from_its_near_copies(name):
    """A search is the exception: it wants every row of its class, however like another."""
    x = np.tile(2 * points(30), (3, 1)) + points(90, seed=2) / 1000
    classes = 3 if name in ("margin", "badge") else 0
    first = built(name).select(asking(x, 3, classes, answered=[0])).rows
    second = built(name).select(asking(x, 3, classes, answered=[0], pending=first)).rows
    assert first[0] % 30 not in {row % 30 for row in second}


@pytest.mark.parametrize("name", ["batchbald", "epig", "badge", "lcmd", "ei"])
def test_no_pool_by_pool_matrix_is_held(name):
    request = asking(points(10_000), 3, answered=[0])
    built(name).select(asking(points(20), 3, answered=[0]))  # What it imports on first use is not counted.
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        built(name).select(request)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert max(peak, *(event.self_cpu_memory_usage for event in profile.function_events)) < 20e6
