"""What users store opens whole in every later release, or is refused when they store it.

The samples in stored/ are frozen: never write one again. For a new format, raise `NEWEST`, run
`python test/python/test_stored.py` to add its samples, and keep loading the earlier ones.
"""

import copy
import functools
import io
import pickle
import pickletools
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn.functional import one_hot

import attn_mlir
import reference
from attn_mlir import SkipListAttention
from attn_mlir._skip import layer as skip_layer
from attn_mlir.compat import affmae, msda, natten
from attn_mlir.compat.lite_attention import LiteAttention
from calls import assert_same, both_passes, each_device
from checks import assert_close
from inputs import BF16, FAINT, plant, qkv
from neighborhood_checks import INDEXED
from neighborhood_inputs import listed
from test_public_names import public_modules

STORED = Path(__file__).with_name("stored")
NEWEST = 1
each_format = pytest.mark.parametrize("number", range(1, NEWEST + 1))

QUERIES, KEYS, TILES = 256, 600, 5
KEPT = [[[0, 1, 4], [0, 2, 3]], [[0], [0, 2, 4]]]
"""The key tiles that the samples list, by head and query tile."""


def tokens(device, levels):
    """Each score is its tile's level, and each value marks its tile."""
    q, k = (torch.zeros(1, 2, length, 64, dtype=BF16) for length in (QUERIES, KEYS))
    plant(q, k, levels.expand(1, 2, 2, TILES))
    v = one_hot(torch.arange(KEYS) // 128, 64).expand_as(k)
    return [x.to(device, BF16) for x in (q, k, v)]


def walked(attend, device):
    """With equal scores, out shows each tile that was walked, and none is dropped."""
    out = attend(*tokens(device, torch.zeros(TILES)))
    return [[row.nonzero()[:, 0].tolist() for row in head] for head in out[0, :, ::128]]


def heads_first(layer):
    return lambda *qkv: layer(*(x.transpose(1, 2) for x in qkv)).transpose(1, 2)


def is_causal(b, h, i, j):
    """A sample names this function."""
    return j <= i


def samples():
    """After one call a list runs upward, and after two downward."""
    levels = torch.tensor(
        [[[0.0 if j in row else FAINT for j in range(TILES)] for row in head] for head in KEPT]
    )
    inputs = tokens("cpu", levels)
    ours = SkipListAttention(-9.0, refresh_every=5)
    for branch in None, "cond", "cond", 1, 1, 1:
        ours(*inputs, branch)
    lite = LiteAttention(threshold=-8.0, max_batch_size=3, reverse_skip_list=False)
    heads_first(lite)(*tokens("cpu", levels.index_fill(-1, torch.tensor(4), 0.0)))
    lite.enable_skip_optimization(False)
    return {
        "skip_list_attention": ours,
        "skip_list_attention_state_dict": ours.state_dict(),
        "lite_attention": lite,
        "lite_attention_state_dict": lite.state_dict(),
        "variant": attn_mlir.define(mask=is_causal),
    }


def load(name, number, device="cpu"):
    return torch.load(STORED / f"{name}_{number}.pt", device, weights_only=False)


def saved(value, **options):
    torch.save(value, file := io.BytesIO(), **options)
    file.seek(0)
    return file


def our_names_in(file):
    with zipfile.ZipFile(file) as archive:
        [data] = (archive.read(name) for name in archive.namelist() if name.endswith("/data.pkl"))
    names = {name for code, name, _ in pickletools.genops(data) if code.name == "GLOBAL"}
    return {name.replace(" ", ".") for name in names if name.startswith("attn_mlir")}


@each_format
@pytest.mark.parametrize(("branch", "calls"), [(None, 1), ("cond", 2), (1, 3)])
@each_device
def test_a_stored_layer_goes_on_from_its_step(device, branch, calls, number):
    layer = load("skip_list_attention", number, device)
    assert type(layer) is SkipListAttention
    assert (layer.threshold, layer.refresh_every, layer.sparsity()) == (-9.0, 5, 0.5)
    attend = functools.partial(layer, branch=branch)
    every_tile = [[list(range(TILES))] * 2] * 2
    assert [walked(attend, device) for _ in range(calls, 6)] == [KEPT] * (5 - calls) + [every_tile]


@each_format
@pytest.mark.parametrize(("branch", "descends"), [(None, True), ("cond", False), (1, True)])
def test_a_stored_layer_keeps_its_direction_and_threshold(branch, descends, number):
    """Scores rise by 9.4 in log2 from tile to tile, so only a walk downward drops any."""
    attend = functools.partial(load("skip_list_attention", number), branch=branch)
    attend(*tokens("cpu", 6.5 * torch.arange(TILES)))
    last_alone = [[row[-1:] for row in head] for head in KEPT]
    assert walked(attend, "cpu") == (last_alone if descends else KEPT)


@each_format
@each_device
def test_a_stored_lite_attention_goes_on_from_its_step(device, number):
    layer = load("lite_attention", number, device)
    assert type(layer) is LiteAttention
    fields = "threshold", "enable_skipping", "max_batch_size", "reverse_skip_list", "use_int8"
    assert [getattr(layer, name) for name in fields] == [-8.0, False, 3, False, False]
    layer.enable_skip_optimization()
    for _ in range(2):
        assert walked(heads_first(layer), device) == [
            [[0, 1, 4], [0, 2, 3, 4]],
            [[0, 4], [0, 2, 4]],
        ]
        assert layer.read_list[0, 0, 0].tolist() == [4, 4, 3, 1, -1, -1, -1]


@each_format
@pytest.mark.parametrize("name", ["skip_list_attention", "lite_attention"])
def test_a_stored_state_dict_loads_and_leaves_the_lists_alone(name, number):
    layer = samples()[name]
    lists = [state.lists.clone() for state in layer._states.values()]
    assert layer.load_state_dict(load(f"{name}_state_dict", number)) == ([], [])
    assert_same([state.lists for state in layer._states.values()], lists)


@each_format
def test_a_stored_variant_attends(number):
    inputs = qkv("cpu", BF16, 200, dim=64)
    assert_close(load("variant", number)(*inputs), reference.dense(*inputs, causal=True).out)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("skip_list_attention", "attn_mlir.SkipListAttention"),
        ("lite_attention", "attn_mlir.compat.lite_attention.LiteAttention"),
        ("variant", "attn_mlir.define"),
    ],
)
def test_a_pickle_holds_one_public_name(name, path):
    for file in saved(samples()[name]), *STORED.glob(f"{name}_[0-9]*.pt"):
        assert our_names_in(file) == {path}


@pytest.mark.parametrize("name", ["skip_list_attention", "lite_attention"])
def test_the_newest_sample_is_what_is_stored_today(name):
    """If this fails, the format has changed, and needs a new number."""

    def own_fields(file):
        class Fields:
            def __setstate__(self, fields):
                self.own = {
                    n: x for n, x in fields.items() if not n.startswith("_") or n in private
                }

        class Unpickler(pickle.Unpickler):
            def find_class(self, module, name):
                return Fields if "attn_mlir" in module else super().find_class(module, name)

        reader = type("reader", (), {"Unpickler": Unpickler})
        return repr(torch.load(file, pickle_module=reader, weights_only=False).own)

    layer = samples()[name]
    private = vars(layer).keys() - vars(nn.Module()).keys()
    assert own_fields(saved(layer)) == own_fields(STORED / f"{name}_{NEWEST}.pt")


@pytest.mark.parametrize("name", ["skip_list_attention", "lite_attention"])
def test_a_later_format_is_refused(name, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(skip_layer, "_FORMAT", NEWEST + 1)
        file = saved(samples()[name])
    message = f"stored by a later release of attn_mlir, in format {NEWEST + 1}; .* up to {NEWEST}"
    with pytest.raises(ValueError, match=message):
        torch.load(file, weights_only=False)


@pytest.mark.filterwarnings("ignore:Couldn't retrieve source code")
def test_lists_that_arrive_late_are_refused():
    layer = samples()["skip_list_attention"]
    file = saved(layer, _use_new_zipfile_serialization=False)
    with pytest.raises(ValueError, match="not those that were stored"):
        torch.load(file, weights_only=False)


def test_a_public_function_is_pickled_by_its_public_name():
    pytest.importorskip("transformers")
    for module in public_modules(attn_mlir):
        for name in getattr(module, "__all__", []):
            value = getattr(module, name)
            if callable(value) and not isinstance(value, type):
                assert our_names_in(saved(value)) == {f"{module.__name__}.{name}"}


@pytest.mark.parametrize(
    "make",
    [
        lambda: natten.NeighborhoodAttention2D(8, 2, 3, rel_pos_bias=True),
        lambda: msda.MSDeformAttn(8, 2, 2, 2),
        lambda: affmae.ClusterAttention(8, 2, rel_pos_width=3),
    ],
    ids=["natten", "msda", "affmae"],
)
def test_a_layer_with_weights_is_pickled_whole(make):
    layer = make()
    assert our_names_in(saved(layer)) == {f"{type(layer).__module__}.{type(layer).__name__}"}
    assert_same(torch.load(saved(layer), weights_only=False).state_dict(), layer.state_dict())


def check_copied_but_never_pickled(value, use, message):
    model = nn.Module()
    model.held = value
    for store in saved, pickle.dumps:
        with pytest.raises(TypeError, match=message):
            store(model)
    for twin in copy.copy(value), copy.deepcopy(model).held:
        assert_same(use(twin), use(value))


@each_device
def test_a_member_plan_is_copied_but_never_pickled(device):
    arguments = listed(device)

    def use(plan):
        return INDEXED.op(**arguments | {"members": plan})

    def train(plan):
        return both_passes(INDEXED.op, arguments | {"members": plan})

    plan = attn_mlir.plan_members(arguments["members"], arguments["k"].shape[2])
    for each in use, train:
        check_copied_but_never_pickled(plan, each, "MemberPlan cannot be pickled.* plan again")


@each_device
def test_a_tile_plan_is_copied_but_never_pickled(device):
    (q, k, v), causal = qkv(device, BF16, 200, dim=64), attn_mlir.define(mask=is_causal)
    message = "TilePlan cannot be pickled.* plan again"
    check_copied_but_never_pickled(causal.plan(q, k), lambda x: causal(q, k, v, plan=x), message)


def test_a_compiled_module_is_copied_but_never_pickled():
    module = attn_mlir.compile("""
    func.func @twice(%x: tensor<4xf32>) -> tensor<4xf32> {
      %empty = tensor.empty() : tensor<4xf32>
      %y = linalg.map { arith.addf } ins(%x, %x : tensor<4xf32>, tensor<4xf32>)
          outs(%empty : tensor<4xf32>)
      return %y : tensor<4xf32>
    }""")
    for value in module, module["twice"]:
        message = "compiled module cannot be pickled; store its text"
        check_copied_but_never_pickled(value, lambda f: f(torch.arange(4.0)), message)


RUN_A_GRAPH = """
import sys, torch, attn_mlir
inputs = torch.load(sys.argv[1] + "/inputs.pt")
torch.save(torch.export.load(sys.argv[1] + "/graph.pt2").module()(*inputs), sys.argv[1] + "/out.pt")
"""


@each_device
def test_an_exported_graph_runs_in_another_process_of_this_release(device, tmp_path):
    class Model(nn.Module):
        def forward(self, q, k, v):
            out = attn_mlir.dense(q, k, v, causal=True)
            return out, *attn_mlir.skip_list(out, k, v), variant(q, k, v)

    variant, inputs = attn_mlir.define(mask=is_causal), qkv(device, BF16, 200, dim=64)
    torch.export.save(torch.export.export(Model(), inputs), tmp_path / "graph.pt2")
    torch.save(inputs, tmp_path / "inputs.pt")
    subprocess.run([sys.executable, "-c", RUN_A_GRAPH, tmp_path], check=True)
    assert_same(torch.load(tmp_path / "out.pt"), Model()(*inputs))


if __name__ == "__main__":
    # By its name, so that the variant's sample does not name `__main__`.
    for name, sample in __import__("test_stored").samples().items():
        with (STORED / f"{name}_{NEWEST}.pt").open("xb") as file:
            torch.save(sample, file)
