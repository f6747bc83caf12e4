"""Forward-backward inference, against enumeration of every path."""

from itertools import product

import numpy as np
import pytest

from otio_vfa.alignment.state_posteriors import StateChain


@pytest.mark.parametrize("seed", range(8))
def test_posteriors_and_evidence_equal_the_sums_over_all_paths(seed):
    rng = np.random.default_rng(seed)
    block_count, mode_count, state_count = shape = rng.integers([1, 1, 2], [4, 3, 4])
    likelihoods = np.exp(4 * rng.standard_normal(shape))
    chain = StateChain(
        initial=rng.dirichlet(np.ones(mode_count * state_count)).reshape(shape[1:]),
        prior=rng.dirichlet(np.ones(state_count)),
        hazards=rng.uniform(0, 0.6, block_count),
        mode_transitions=rng.dirichlet(np.ones(mode_count), mode_count),
    )
    expected, blocks = np.zeros(shape), np.arange(block_count)
    for path in product(product(range(mode_count), range(state_count)), repeat=block_count + 1):
        modes, states = np.transpose(path)
        is_same = states[1:] == states[:-1]
        weights = chain.hazards * chain.prior[states[1:]] + (1 - chain.hazards) * is_same
        weights *= chain.mode_transitions[modes[:-1], modes[1:]]
        weights *= likelihoods[blocks, modes[1:], states[1:]]
        expected[blocks, modes[1:], states[1:]] += chain.initial[path[0]] * weights.prod()
    total = expected[0].sum()
    assert chain.compute_log_evidence(likelihoods) == pytest.approx(np.log(total))
    assert chain.compute_posteriors(likelihoods) == pytest.approx(expected / total, abs=1e-5)
