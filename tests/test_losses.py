import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import special, stats

from svrnn_jax import losses
from svrnn_jax.losses import Entities, FrameTerms, Gaussian, LabelLevel
from tests.pages import run_examples

YES = np.ones(1, bool)
PARENTS = {"y": "c"}


def tables(seed, rows, classes):
    """A posterior and a prior, as probabilities."""
    return np.random.default_rng(seed).dirichlet(np.ones(classes), (2, rows))


def level(q, p, label, fed, scored=None):
    scored = fed if scored is None else scored
    return LabelLevel(np.log(q)[None], np.log(p)[None], np.array([label]), YES & scored, YES & fed, YES)


def exact_loss(levels, parents, cost, **options):
    """`cost` has the frame terms of every combination of labels."""
    weights = losses.joint_label_weights(levels, list(levels), parents)
    terms = losses.expected_terms(FrameTerms(0.75 * cost.ravel(), 0.25 * cost.ravel()), weights)
    return losses.svrnn_loss([Entities(terms, YES)], levels, parents, **options)


@pytest.mark.parametrize("fed", list(itertools.product([False, True], repeat=3)))
def test_bound_over_three_levels_equals_enumeration(fed):
    sizes, known = (2, 3, 4), (1, 2, 0)
    pairs = [tables(index, rows, size) for index, (rows, size) in enumerate(zip((1, 2, 3), sizes, strict=True))]
    cost = np.random.default_rng(5).uniform(1, 5, sizes)
    expected = 0.0
    for labels in np.ndindex(sizes):
        q = p = 1.0
        for index, (row, label) in enumerate(zip((0, *labels), labels, strict=False)):
            q *= float(label == known[index]) if fed[index] else pairs[index][0, row, label]
            p *= pairs[index][1, row, label]
        expected += q * (cost[labels] - np.log(p)) + special.xlogy(q, q)
    levels = {name: level(*pairs[index], known[index], fed[index]) for index, name in enumerate("abc")}
    assert exact_loss(levels, {"b": "a", "c": "b"}, cost).negative_bound == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("y_known", "c_known"), list(itertools.product([False, True], repeat=2)))
def test_the_four_partitions_of_the_hierarchy(y_known, c_known):
    ((qc,), (pc,)), (qy, py) = tables(0, 1, 2), tables(1, 2, 3)
    cost, c, y, kl = np.random.default_rng(2).uniform(1, 5, (2, 3)), 1, 2, stats.entropy
    bound, supervised = {
        (True, True): (
            cost[c, y] + np.log(3) + np.log(2),
            -np.log(py[c, y] * qy[c, y]) - np.log(pc[c] * qc[c]),
        ),
        (True, False): (
            qc[0] * cost[0, y] + qc[1] * cost[1, y] + np.log(3) + kl(qc, pc),
            -qc[0] * np.log(py[0, y] * qy[0, y]) - qc[1] * np.log(py[1, y] * qy[1, y]),
        ),
        (False, True): (
            qy[c] @ cost[c] + np.log(2) + kl(qy[c], py[c]),
            -np.log(pc[c] * qc[c]),
        ),
        (False, False): (
            qc[0] * (qy[0] @ cost[0] + kl(qy[0], py[0])) + qc[1] * (qy[1] @ cost[1] + kl(qy[1], py[1])) + kl(qc, pc),
            0.0,
        ),
    }[y_known, c_known]
    levels = {"c": level(qc[None], pc[None], c, c_known), "y": level(qy, py, y, y_known)}
    loss = exact_loss(levels, PARENTS, cost, label_prior="uniform")
    assert (loss.negative_bound, loss.supervised) == pytest.approx((bound, supervised), rel=1e-5)
    assert loss.total(alpha=7.0) == pytest.approx(bound + 7 * supervised, rel=1e-5)


def test_labels_that_are_scored_but_not_fed_take_the_unlabelled_bound():
    def loss(fed, scored):
        levels = {"c": level(*tables(0, 1, 2), 1, fed, scored), "y": level(*tables(1, 2, 3), 2, fed, scored)}
        return exact_loss(levels, PARENTS, np.arange(6.0))

    assert loss(False, True).negative_bound == loss(False, False).negative_bound != loss(True, True).negative_bound
    assert loss(False, True).supervised == loss(True, True).supervised > 0


class LinearGaussian:
    """y ~ PRIOR, z ~ N(MEANS[y], 0.8²), x ~ N(1.5 z + SHIFTS[y], 0.6²)."""

    PRIOR, MEANS, SHIFTS, X = np.array([0.3, 0.7]), np.array([-1.0, 0.5]), np.array([0.4, -0.2]), 0.1
    joint = PRIOR * stats.norm.pdf(X, 1.5 * MEANS + SHIFTS, np.hypot(1.5 * 0.8, 0.6))
    variance = 1 / (1 / 0.8**2 + 1.5**2 / 0.6**2)
    posterior_means = variance * (MEANS / 0.8**2 + 1.5 * (X - SHIFTS) / 0.6**2)

    def terms(self, means, scale):
        nodes, weights = np.polynomial.hermite_e.hermegauss(5)
        latent = means[:, None] + scale * nodes
        log_prob = losses.gaussian_log_prob(self.X, 1.5 * latent + self.SHIFTS[:, None], 0.6)
        kl = losses.gaussian_kl(Gaussian(means[:, None], np.full(1, scale)), Gaussian(self.MEANS[:, None], 0.8))
        return FrameTerms(-log_prob @ weights / weights.sum(), kl)

    def bounds(self, q, means, scale):
        terms = self.terms(means, scale)
        label_kl = losses.categorical_kl(np.log(q), np.log(self.PRIOR))
        labelled = losses.labeled_loss(terms, np.log(self.PRIOR))
        return -labelled, -losses.unlabeled_loss(losses.expected_terms(terms, q), label_kl)


def test_bounds_equal_the_exact_likelihood_at_the_true_posterior():
    case = LinearGaussian()
    labelled, unlabelled = case.bounds(case.joint / case.joint.sum(), case.posterior_means, case.variance**0.5)
    np.testing.assert_allclose(labelled, np.log(case.joint), rtol=1e-5)
    assert unlabelled == pytest.approx(np.log(case.joint.sum()), rel=1e-5)


def test_bounds_never_exceed_the_exact_likelihood():
    case, rng = LinearGaussian(), np.random.default_rng(0)
    for _ in range(50):
        means = case.posterior_means + 0.3 * rng.normal(size=2)
        labelled, unlabelled = case.bounds(rng.dirichlet([2, 2]), means, rng.uniform(0.1, 1))
        assert (labelled < np.log(case.joint)).all()
        assert unlabelled < np.log(case.joint.sum())


def test_gumbel_samples_estimate_the_exact_sum():
    cost, logits = np.array([1.0, 4.0, 9.0]), np.array([0.2, -0.5, 0.7])
    samples = losses.gumbel_softmax(logits, jax.random.gumbel(jax.random.key(0), (50000, 3)), 0.02)
    exact = losses.expected_terms(FrameTerms(cost, cost), special.softmax(logits)).reconstruction
    assert (samples @ cost).mean() == pytest.approx(float(exact), abs=0.05)


def test_smoothed_supervised_term_matches_optax():
    q, p = np.random.default_rng(0).normal(size=(2, 5, 4))
    labels = np.array([0, 3, 1, 1, 2])
    target = optax.smooth_labels(np.eye(4)[labels], 0.1)
    expected = optax.softmax_cross_entropy(q, target) + optax.softmax_cross_entropy(p, target)
    np.testing.assert_allclose(losses.supervised_loss(q, p, labels, 0.1), expected, rtol=1e-5)


def crowd_loss(arrays, present):
    """Four frames of a scene level above a level of each entity."""
    scene, own, terms = arrays
    frames, entities = present.shape
    known, one = np.arange(frames)[:, None] % 2 == 0, np.ones((frames, 1), bool)
    levels = {
        "c": LabelLevel(*scene, np.ones((frames, 1), int), ~one, ~one, one),
        "y": LabelLevel(*own, np.full((frames, entities), 2), known & present, known & present, present),
    }
    return losses.svrnn_loss([Entities(FrameTerms(*terms), present)], levels, PARENTS).total(3.0)


def crowd():
    rng = np.random.default_rng(0)
    return rng.normal(size=(2, 4, 1, 1, 2)), rng.normal(size=(2, 4, 3, 2, 3)), rng.random((2, 4, 3))


def test_entities_add_up_and_the_scene_counts_once():
    arrays, everyone = crowd(), np.ones((4, 3), bool)
    scene_alone = crowd_loss(arrays, ~everyone)
    each = [crowd_loss(arrays, everyone & (np.arange(3) == entity)) - scene_alone for entity in range(3)]
    np.testing.assert_allclose(crowd_loss(arrays, everyone), scene_alone + sum(each), rtol=1e-5)
    assert (scene_alone > 0).all()


def test_nan_padding_equals_slicing_in_value_and_gradient():
    scene, own, terms = crowd()
    own[:, :, 2], terms[:, :, 2] = np.nan, np.nan
    present = np.tile([True, True, False], (4, 1))
    total = jax.jit(jax.value_and_grad(lambda arrays, present: crowd_loss(arrays, present).sum()))
    padded, padded_gradient = total((scene, own, terms), present)
    sliced, sliced_gradient = total((scene, own[:, :, :2], terms[:, :, :2]), present[:, :2])
    assert padded == pytest.approx(float(sliced), rel=1e-6)
    for found, expected in zip(padded_gradient, sliced_gradient, strict=True):
        np.testing.assert_allclose(found[:, :, :2], expected, atol=1e-6)
        assert not found[:, :, 2:].any()


def test_vmap_equals_a_loop():
    batch, present = jax.tree.map(lambda leaf: np.stack([leaf, 2 * leaf]), crowd()), np.ones((4, 3), bool)
    looped = [crowd_loss([leaf[index] for leaf in batch], present) for index in range(2)]
    np.testing.assert_allclose(jax.vmap(crowd_loss, (0, None))(batch, present), looped, rtol=1e-5)


def test_missing_values_reach_no_gradient():
    value = jnp.array([1.0, jnp.nan])

    def loss(mean):
        return losses.reconstruction_loss(lambda x: losses.gaussian_log_prob(x, mean, 1.0), value, ~jnp.isnan(value))

    np.testing.assert_array_equal(jax.grad(loss)(jnp.zeros(2)), [-1, 0])


def test_a_table_without_its_parent_is_refused():
    with pytest.raises(ValueError, match='"y" has 2 table rows, but needs 1'):
        losses.svrnn_loss([], {"y": level(*tables(0, 2, 3), 0, True)})


def test_losses_load_no_heavy_library():
    heavy = "{'flax', 'orbax', 'optax', 'tensorflow_datasets', 'matplotlib', 'pandas', 'sklearn'}"
    code = f"import sys, svrnn_jax.losses; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_example_in_the_docs_runs():
    run_examples("losses.md")
