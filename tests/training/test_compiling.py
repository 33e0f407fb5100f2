from types import SimpleNamespace

import torch
import torch._functorch.config

from vehreid.training.compiling import compile_networks


def test_a_switch_that_this_pytorch_lacks_does_not_stop_compiling(monkeypatch):
    """As with 2.9. PyTorch keeps the names that it accepts in `_config`."""
    known = torch._functorch.config._config
    monkeypatch.delitem(known, "force_non_lazy_backward_lowering", raising=False)
    compiled = []
    network = SimpleNamespace(compile=lambda: compiled.append(torch._dynamo.config.suppress_errors))
    compile_networks(SimpleNamespace(networks=lambda: {"only": network}))
    assert compiled == [True]
