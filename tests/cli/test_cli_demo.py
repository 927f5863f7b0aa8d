"""The `demo` command."""

import pytest

import avec_compare as ac


@pytest.mark.slow
def test_demo_scores_above_chance_and_states_that_its_data_is_synthetic(cli):
    assert "The data is synthetic" in cli("demo").stdout
    assert ac.score("demo/atypical-submission", "demo/answers/atypical.tsv").value > 0.6
    assert ac.score("demo/ces-submission", "demo/answers/ces").value > 0.6
