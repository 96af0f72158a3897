import numpy as np

from svrnn_jax.data.datasets import Data, kinect, load_dataset


def test_synthetic_people_stand_upright_and_keep_their_bones():
    dataset = load_dataset(Data("synthetic", scenes=64), None)
    assert "synthetic" in dataset.caveats[0]
    starts, ends = np.array(kinect.SKELETON.bones).T
    for recording in dataset.recordings:
        joints = recording.values["person"].reshape(-1, 2, 15, 3)
        bones = np.linalg.norm(joints[:, :, starts] - joints[:, :, ends], axis=-1)
        assert bones.std(axis=0).max() < 0.04  # the tracker noise alone moves a bone by up to 0.03
        assert 1.2 < joints[:, :, 0, 1].min() < joints[:, :, 0, 1].max() < 1.9
        assert np.abs(joints[:, :, [11, 14], 1].min(axis=-1)).max() < 0.15
