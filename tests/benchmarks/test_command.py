import json

import pytest

from experiments.benchmarks.__main__ import main


def test_both_sides_do_the_same_job_and_the_ratio_is_theirs_over_ours(tmp_path):
    main(["--cases", "chi2_kernel/small", "--rounds", "1", "--out", str(tmp_path / "out.json")])
    [(name, found)] = json.loads((tmp_path / "out.json").read_text()).items()
    assert name == "chi2_kernel/small" and found["ratio"] == found["peer"] / found["ours"]
    ours, peer = (own["quality"]["mean"] for own in found["contenders"].values())
    assert ours == pytest.approx(peer, rel=1e-5)


def test_an_unknown_case_lists_the_known_ones(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--cases", "train"])
    assert "train_step/paper" in capsys.readouterr().err
