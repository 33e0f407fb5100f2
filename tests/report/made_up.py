"""Job folders with chosen scores, for tests that need no training."""

import json

import numpy as np
import yaml

# How much easier than average each of the vehicles is. Each has one query.
EASE = np.linspace(-0.2, 0.2, 10)


def write_job(
    folder,
    settings=(),
    *,
    seed=0,
    val=0.5,
    test=0.5,
    further=None,
    protocol="image_to_image",
    test_set="test",
    val_set="val",
    data="data",
    code="code",
    debug=(),
):
    """`settings` have dotted keys. `val`, `test` and the values of `further` are mAPs."""
    config = {"stage": "mine", "seed": seed, "ablation": None, "trainer": {}}
    defaults = {"stages.mine.lr": 1, "model.name": "mine", "dataset.name": "cars"}
    for key, value in (defaults | dict(settings)).items():
        *owners, name = key.split(".")
        section = config
        for owner in owners:
            section = section.setdefault(owner, {})
        section[name] = value

    def scores(mean):
        return {"mAP": mean, "rank1": mean, "cross_view_mAP": None, "protocol": protocol}

    def sums(mean):
        return dict.fromkeys(["mAP", "rank1"], ((mean + EASE).tolist(), [1] * len(EASE)))

    metrics = scores(test) | {"val_mAP": val, "dataset": "cars", "precision": "32-true"}
    metrics |= {"data": data, "debug": list(debug)}
    metrics["stages"] = {"mine": {"code": code, "training_seconds": 60}}
    by_vehicle = {"test_set": test_set, "plain": sums(test)}
    if val is not None:
        by_vehicle["validation"] = {"set": val_set, "plain": sums(val)}
    if further:
        metrics["test_sets"] = {name: scores(mean) for name, mean in further.items()}
        by_vehicle["test_sets"] = {
            name: {"test_set": name, "plain": sums(mean)} for name, mean in further.items()
        }

    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    (folder / "metrics.json").write_text(json.dumps(metrics))
    (folder / "by_vehicle.json").write_text(json.dumps(by_vehicle))
    (folder / "history.csv").write_text("stage,epoch\n")
    return folder
