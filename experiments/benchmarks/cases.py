"""The cases, their sizes and their contenders."""

from experiments.benchmarks.harness import OURS, Case

_MODELS, _SIZES = ("default", "paper"), ("small", "large")


def _on_torch(job: str, *ways: str) -> dict[str, str]:
    return {OURS: f"svrnn:{job}"} | {f"torch {way}": f"torch_runs:{job}_{way}" for way in ways}


def _on_video(job: str, *peers: str) -> Case:
    contenders = {OURS: f"video:{job}"} | {peer: f"video_peers:{job}_{peer}" for peer in peers}
    return Case(_SIZES, f"video:{job}_problem", contenders)


CASES = {
    "train_step": Case(_MODELS, "svrnn:problem", _on_torch("train", "usual", "hoisted", "compiled")),
    "stream_step": Case(_MODELS, "svrnn:problem", _on_torch("stream", "eager", "compiled")),
    "generate": Case(_MODELS, "svrnn:problem", _on_torch("generate", "eager", "compiled")),
    "isa_fit": _on_video("isa", "pymanopt", "geoopt"),
    "describe_video": _on_video("describe", "conv3d"),
    "kmeans": _on_video("kmeans", "faiss", "sklearn"),
    "chi2_kernel": _on_video("chi2", "sklearn"),
    "mkl_fit": _on_video("mkl", "mklpy"),
    "command": Case(("help", "predict"), "commands:command_problem", {OURS: "commands:command"}),
    "scaling": Case(
        ("base", "frames", "recordings", "entities"), "commands:scaling_problem", {OURS: "commands:recognise"}
    ),
}
