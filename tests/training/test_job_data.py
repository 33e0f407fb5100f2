"""What a job trains on and is scored on: several datasets, a model file, another protocol."""

import shutil
from pathlib import Path

import pytest

import vehreid
from tests.jobs import history, make_job, make_runner, metrics, model_bits, statuses
from tests.training.test_pipeline import brute_force_map, read_csv, write_csv
from vehreid.errors import InputError
from vehreid.inference.seen import find_seen
from vehreid.training.running import results


def copy_of(seed, folder, **columns):
    """Tiny built-in data as a user's table. Each of `columns` maps a row to its new value."""
    rendered = Path(make_runner(f"dataset.seed={seed}").table.paths[0]).parents[1]
    table = shutil.copytree(rendered, folder) / "labels.csv"
    write_csv(table, [row | {k: f(row) for k, f in columns.items()} for row in read_csv(table)])
    return folder


def custom(folder):
    return "dataset=custom", f"dataset.root={folder}"


def swapped(row):
    return "test" if row["split"] == "train" else "train"


def test_several_datasets_train_together_and_are_scored_apart(train, tmp_path):
    second = "+datasets.second.name=synthetic", "+datasets.second.seed=1"
    third = f"+datasets.third.root={copy_of(2, tmp_path / 'third')}", "+datasets.third.train=false"
    assert make_runner("stage=baseline", *second, *third).table.classes["vehicle"] == 24  # same ids
    both, folder = train("stage=baseline", *second), train("stage=baseline", *second, *third)
    assert statuses(folder) == {"baseline": "reused"}
    assert model_bits(folder) == model_bits(both) != model_bits(train("stage=baseline"))

    model, scores = vehreid.load(folder / "model.safetensors", "cpu"), metrics(folder)
    for seed, found in enumerate([scores, *scores["test_sets"].values()]):
        dataset = make_runner(f"dataset.seed={seed}").table.dataset
        expected = brute_force_map(model.embed(dataset.query.path.tolist()), dataset.query)
        assert found["mAP"] == pytest.approx(expected, abs=1e-6)
        assert found.get("trained_on", True) == (seed < 2)
        assert bool(find_seen(model.header.trained_on, dataset.train)) == (seed < 2)


def test_one_datasets_test_images_may_not_be_anothers_training_images(tmp_path):
    leaking = f"+datasets.other.root={copy_of(0, tmp_path / 'other', split=swapped)}"
    for trained in ("true", "false"):
        with pytest.raises(InputError, match=r"held-out images of datasets\.other"):
            make_runner("stage=psa", leaking, f"+datasets.other.train={trained}")


def test_fine_tuning_needs_only_the_file_and_remembers_every_ancestor(train, tmp_path):
    parent = train("experiment=strong", "model.features=6") / "model.safetensors"
    child = train(f"stage.start_from={parent}", "dataset.seed=1") / "model.safetensors"
    grandchild = train(f"stage.start_from={child}", "dataset.seed=2") / "model.safetensors"
    model = vehreid.load(grandchild)
    assert model.architecture == vehreid.load(parent).architecture
    assert model.architecture.backbone.instance_norm
    for seed in (0, 1, 2):
        dataset = make_runner(f"dataset.seed={seed}").table.dataset
        assert len(find_seen(model.header.trained_on, dataset.train)) == len(dataset.train)
        assert not find_seen(model.header.trained_on, dataset.query)

    with pytest.raises(InputError, match=r"start_from=.* would flatter"):
        make_runner(f"stage.start_from={child}", *custom(copy_of(0, tmp_path / "a", split=swapped)))
    with pytest.raises(InputError, match="Give stage=psa"):
        make_job("stage=fnet", f"stage.start_from={parent}")
    changed = make_job(f"stage.start_from={parent}", "model.backbone.instance_norm=false").model
    assert (changed.backbone.instance_norm, changed.features) == (False, 6)


def test_each_of_vamis_networks_is_fine_tuned_from_the_file(train):
    parent = train("model.attention.steps=3", "seed=4")
    runner = make_runner(f"stage.start_from={parent / 'model.safetensors'}", "dataset.seed=1")
    taken = {
        name: {k.partition(".")[0] for k in s.outside_weights} for name, s in runner.steps.items()
    }
    assert taken == {
        "fnet": {"fnet"},
        "attention": {"attention"},
        "gr_pretrain": {"discriminator"},
        "adversarial": {"generator"},
        "contrastive": set(),
    }
    bits = {
        k: v.numpy().tobytes() for s in runner.steps.values() for k, v in s.outside_weights.items()
    }
    assert bits == model_bits(parent)
    # A file that holds F-Net alone has no say in the networks that follow.
    fnet = train("stage=fnet") / "model.safetensors"
    assert make_job(f"stages.fnet.start_from={fnet}", "ablation=k4").model.attention.steps == 4


def test_epochs_are_scored_by_the_chosen_protocol(train, tmp_path):
    one_camera = copy_of(0, tmp_path / "data", camera=lambda row: "only")
    folder = train("stage=psa", *custom(one_camera), "evaluation.protocol=camera_free")
    scores = metrics(folder)
    kept = history(folder, "psa")[scores["stages"]["psa"]["epoch"] - 1]
    assert scores["protocol"] == scores["stages"]["psa"]["protocol"] == "camera_free"
    assert (kept["test_mAP"], kept["val_mAP"]) == pytest.approx((scores["mAP"], scores["val_mAP"]))


def test_images_deleted_during_training_do_not_fail_the_job(train, tmp_path, monkeypatch):
    data, save = copy_of(3, tmp_path / "data"), results.Results.save

    def deleting_first(*arguments):
        shutil.rmtree(data)
        save(*arguments)

    monkeypatch.setattr(results.Results, "save", deleting_first)
    assert metrics(train("stage=psa", *custom(data)))["scored_queries"] > 0
