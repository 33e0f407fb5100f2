"""Composing a job, and refusing a bad one before any work."""

import pytest

from tests.jobs import STAGES, make_job, make_runner, run_command
from vehreid.errors import InputError
from vehreid.inference.evaluation import EvaluationConfig


@pytest.mark.parametrize("name", STAGES)
def test_stage_is_another_spelling_of_its_entry_in_stages(name):
    short = make_job(f"stage={name}", "stage.epochs=7")
    assert short == make_job(f"stage={name}", f"stages.{name}.epochs=7")
    assert short.stages[name].epochs == 7


def test_the_papers_schedules():
    stages = make_job("size=paper").resolved()["stages"]
    assert [stages[name]["epochs"] for name in STAGES[:5]] == [30, 35, 50, 200, 50]
    assert {(s["lr"], s["beta1"], s["batch_size"]) for s in stages.values()} == {(2e-4, 0.5, 128)}


def test_training_and_the_tools_share_their_defaults():
    assert make_job().evaluation == EvaluationConfig()
    assert make_job("size=small").synthetic == type(make_job().synthetic)()


def test_vehicleid_gets_the_two_view_variant():
    assert make_job("dataset=vehicleid").model.attention is None
    assert make_job("dataset=vehicleid", "stage=psa").model.name == "psa"


def test_sweeps_hold_out_vehicles_where_the_dataset_has_none():
    one_job = "experiment=vami_table2", "hydra.mode=RUN"
    assert make_job(*one_job, "dataset=veri").dataset.val_fraction == 0.1
    assert make_job(*one_job).dataset.val_fraction == 0


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("model.generator.dropout=1", "model.generator.dropout=1: .*less than 1"),
        ("model.attention.steps=0", "model.attention.steps=0"),
        ("+model.attention.stepz=3", "model.attention.stepz: there is no such setting"),
        ("stage.epochs=many", "stages.contrastive.epochs=many"),
        ("stages.fnet.lr=-1 stages.attention.epochs=0", "(?s)stages.fnet.lr.*attention.epochs"),
        ("stage.lr=nan", "finite"),
        ("stage.batch_size=6", "twice images_per_vehicle"),
        ("model.image_size=[40,32]", "multiple of .* 16"),
        ("trainer.devices=0", "trainer.devices=0"),
        ("stage=attention model.attention=null", "nothing to train"),
        ("experiment=multi_view stage=contrastive", "model.discriminator is null"),
        ("stage=psa model.image_size=[40,32]", "5 rows, too few for model.stripes=6"),
        ("experiment=vami_table2", "are a sweep"),
        ("stage.epoch=3", "stages.contrastive: there is no setting epoch. Did you mean epochs"),
        ("stages.fnett.epochs=3", "stages.fnett: there is no such stage"),
        ("experiment=multi_view stage.objective=l2", "objective.*need a discriminator"),
        ("stage=psa model.backbone.depth=1", "at least 2 levels"),
        ("model.backbone.file=weights.safetensors", "model.backbone.name"),
        ("stage=psa model.backbone.name=resnet19", "resnet19"),
        ("stage=fnet retrain=psa", "does not use"),
        ("stage.start_from=absent.safetensors", "no such file"),
        ("dataset=veri", "dataset.root"),
        ("dataset.root=photos", "dataset=custom"),
        ("trainer.precision=16-mixed", "needs a GPU"),
    ],
)
def test_an_impossible_value_is_refused(overrides, cause):
    with pytest.raises(InputError, match=cause):
        make_runner(*overrides.split())


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.atention.steps=3", "There is no setting model.atention. Did you mean attention?"),
        ("stage=adversarail", "adversarial"),
        ("stage.epochs=0", "stages.contrastive.epochs=0"),
    ],
)
def test_the_command_gives_one_message_and_writes_nothing(tmp_path, override, message):
    result = run_command(tmp_path, override)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())
