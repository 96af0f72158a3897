from concurrent.futures import ThreadPoolExecutor

import numpy as np

from svrnn_jax.training.checkpoints import latest_checkpoint, restore_tree, save_checkpoint


def test_folds_can_save_at_the_same_moment(tmp_path):
    def round_trip(fold):
        folder, tree = tmp_path / str(fold), {"weights": np.full(3, fold, np.float32)}
        for step in range(1, 4):
            save_checkpoint(folder, step, tree)
        return float(restore_tree(latest_checkpoint(folder), tree, "")["weights"][0])

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(round_trip, range(5))) == [0, 1, 2, 3, 4]


def test_a_half_written_checkpoint_is_ignored_and_cleared(tmp_path):
    tree = {"weights": np.zeros(3)}
    save_checkpoint(tmp_path, 9, tree)
    (tmp_path / "10.orbax-checkpoint-tmp").mkdir()
    assert latest_checkpoint(tmp_path).name == "9"
    save_checkpoint(tmp_path, 10, tree)
    assert [path.name for path in tmp_path.iterdir()] == ["10"]
