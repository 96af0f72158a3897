"""How many frames a second a model of video turns into words, once they are decoded and it is compiled.

python -m experiments.describe_speed MODEL DATA
"""

import sys
import time
from functools import partial

import numpy as np

import svrnn_jax
from svrnn_jax.pipelines.video.reading import as_films, at_rate, film_words
from svrnn_jax.threads import each

if __name__ == "__main__":
    model = svrnn_jax.load_model(sys.argv[1])
    modality, rng = model.expects.modalities[0], np.random.default_rng(0)
    noise = [svrnn_jax.from_video(name, **{modality: rng.uniform(0.5, 1, (300, 120, 160))}) for name in "abcd"]
    for name, readings in (("these clips", svrnn_jax.read(sys.argv[2])), ("synthetic noise, where all moves", noise)):
        films = as_films(model.expects, readings)
        film_words(model, films[0])
        start = time.perf_counter()
        each(partial(film_words, model), films, "Describing")
        frames = sum(len(at_rate(model.expects.clock, film)[modality]) for film in films)
        print(f"{name}: {frames / (time.perf_counter() - start):.0f} frames a second")
