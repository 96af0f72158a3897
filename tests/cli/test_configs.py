import pytest

from svrnn_jax.cli.configs import bundled_config, load_config, parse_flags
from svrnn_jax.cli.main import main
from svrnn_jax.config.schema import Config, with_overrides
from svrnn_jax.errors import UserError


def sbu(variants="", *flags):
    return with_overrides(Config(), load_config(bundled_config("sbu"), variants).to_dict() | parse_flags(flags))


def test_flags_override_fields_as_people_type_them():
    experiment = sbu(
        "",
        *("--config.seed", "3"),
        "--config.model.cell_layers=(64, 32)",
        "--config.model.decoder_layers=64",
        "--config.data.roles=true",
        "--config.training.optimiser.learning_rate=1",
        "--config.model.types.person.likelihood=gaussian",
    )
    assert (experiment.seed, experiment.data.roles, experiment.training.optimiser.learning_rate) == (3, True, 1.0)
    assert (experiment.model.cell_layers, experiment.model.decoder_layers) == ((64, 32), (64,))
    assert experiment.model.types["person"].likelihood == "gaussian"


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.training.stepz=5", "Did you mean --config.training.steps?"),
        ("--config.learning_rate=1", "Did you mean --config.training.optimiser.learning_rate?"),
        ("--config.training.steps=many", "Expected `int`, got `str` - at `config.training.steps`"),
        ("--config.training.objective.dropout=2", "at `config.training.objective.dropout`"),
        ("--config.model.cell=gro", 'There is no cell "gro". Use one of: lstm'),
        ("--config.model.types.person.sees=dog", 'no entity type "dog"'),
        ("--config.evaluation.folds=2", "there is no fold 2"),
        ("--config.evaluation.horizons=500", "lower evaluation.observed_frames or evaluation.horizons"),
        ("--config.estimator=forst", 'There is no estimator "forst"'),
        ("--config.evaluation.protocol=clip", 'There is no evaluation.protocol "clip"'),
        ("--config.video.words=5", "has no effect on poses"),
        ("--steps=5", "not a flag of this command"),
    ],
)
def test_a_mistyped_field_gets_one_line_before_any_work(flag, message, tmp_path, capsys):
    with pytest.raises(SystemExit) as caught:
        main(["demo", "--workdir", str(tmp_path / "run"), flag])
    lines = capsys.readouterr().err.splitlines()
    assert (caught.value.code, len(lines)) == (2, 1)
    assert message in lines[0]
    assert not (tmp_path / "run").exists()


def test_a_field_mistyped_in_a_config_file_is_refused():
    config = load_config(bundled_config("sbu"))
    config.training.stepz = 5
    with pytest.raises(UserError, match="unknown field `stepz` - at `config.training`"):
        with_overrides(Config(), config.to_dict())


def test_an_unknown_variant_lists_the_known_ones():
    with pytest.raises(UserError, match="It has: paper, motion"):
        sbu("papr")


def test_only_the_papers_set_up_is_given_roles_and_fed_labels():
    recipe, paper, motion = sbu(), sbu("paper"), sbu("motion,paper")
    assert [(one.data.roles, one.training.objective.feed_rate) for one in (recipe, paper)] == [(False, 0), (True, 1)]
    assert [(one.training.batch.labelled_frames, one.training.optimiser.learning_rate) for one in (paper, motion)] == [
        (7, 1e-3),
        (3, 5e-4),
    ]
