"""`compat.transformers.patch`, in small vision models, against their own attention."""

import copy
import pickle

import pytest
import torch

import neighborhood_reference
from calls import Recorder, each_device, op_names
from models import assert_same, gradients, small, transformers, wide, with_backend

pytestmark = each_device

compat = pytest.importorskip("attn_mlir.compat.transformers")

_RESNET = {"embedding_size": 8, "hidden_sizes": [8] * 4, "depths": [1] * 4, "layer_type": "basic"}
_DETECTOR = {"d_model": 64, "num_queries": 12, "num_labels": 3, "dropout": 0.0}
_DETECTOR |= {"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 32}
_DETECTOR |= {"decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 32}
_REAL_TIME = {"encoder_in_channels": [8] * 3, "encoder_hidden_dim": 64, "num_denoising": 4}
_REAL_TIME |= {"decoder_in_channels": [64] * 3, **_DETECTOR}


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    compat.register()
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def backbone(first_stage):
    return transformers.ResNetConfig(**_RESNET, out_indices=list(range(first_stage, 5)))


@torch.no_grad()
def disturbed(model):
    """A new model samples pixel centres, where gradients jump, and has zeros for weights."""
    for parameter in model.parameters():
        parameter += 0.05 * torch.randn_like(parameter)
    return model


def detector(kind, **options):
    config = transformers.AutoConfig.for_model(kind, backbone_config=backbone(2), **options)
    auto = transformers.AutoModelForObjectDetection
    return disturbed(auto.from_config(config, attn_implementation="eager"))


def check_training_step(theirs, ours, **inputs):
    """Returns the ops of ours. Some losses draw numbers, so both steps start from one seed."""

    def step(model):
        torch.manual_seed(1)
        with Recorder() as recorder:
            loss = model.train()(**inputs).loss
            return {"loss": loss} | gradients(model, loss), op_names(recorder)

    assert list(ours.state_dict()) == list(theirs.state_dict())
    (found, ops), (expected, their_ops) = step(ours), step(theirs)
    assert their_ops == []
    # What a normalisation or a softmax ignores has a gradient of rounding alone.
    largest = max(x.norm() for x in expected.values())
    names = [name for name, x in expected.items() if x.norm() > 1e-6 * largest]
    assert len(names) > 0.8 * len(expected)
    assert_same(*({name: step[name] for name in names} for step in (found, expected)))
    return ops


@pytest.mark.parametrize(
    ("kind", "options", "layers"),
    [
        pytest.param("rt_detr_v2", _REAL_TIME, 2, id="rt_detr_v2"),
        wide("rt_detr_v2", _REAL_TIME | {"decoder_method": "discrete"}, 2, id="discrete"),
        wide("d_fine", _REAL_TIME | {"decoder_n_points": [3, 6, 3]}, 2, id="d_fine"),
        pytest.param("deformable_detr", _DETECTOR | {"num_feature_levels": 3}, 3, id="detr"),
    ],
)
def test_a_detector_takes_the_same_training_step(device, kind, options, layers):
    model = detector(kind, **options).to(device)
    boxes = [0.2 + 0.4 * torch.rand(count, 4).to(device) for count in (3, 1)]
    labels = [{"boxes": x, "class_labels": torch.arange(len(x), device=device)} for x in boxes]
    images = torch.randn(2, 3, 64, 96).to(device)
    ours = compat.patch(with_backend(model))
    ops = check_training_step(model, ours, pixel_values=images, labels=labels)
    assert ops.count("deformable") == ops.count("deformable_backward") == layers
    assert "dense_backward" in ops


def segmenter():
    config = transformers.Mask2FormerConfig(
        backbone_config=backbone(1),
        **dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim"], 64),
        **dict.fromkeys(["encoder_feedforward_dim", "dim_feedforward", "train_num_points"], 32),
        **dict.fromkeys(["encoder_layers", "decoder_layers", "num_attention_heads"], 2),
        num_queries=6,
        num_labels=3,
    )
    return disturbed(transformers.Mask2FormerForUniversalSegmentation(config))


def test_mask2former_takes_the_same_training_step(device):
    model = segmenter().to(device)
    ops = check_training_step(
        model,
        compat.patch(copy.deepcopy(model)),
        pixel_values=torch.randn(2, 3, 64, 96).to(device),
        mask_labels=[torch.rand(count, 64, 96).round().to(device) for count in (3, 1)],
        class_labels=[torch.arange(count, device=device) for count in (3, 1)],
    )
    assert ops == 2 * ["deformable"] + 2 * ["deformable_backward"]


def dinat(**options):
    sizes = {"embed_dim": 32, "depths": [1, 1], "num_heads": [1, 2], "dilations": [[2], [2]]}
    config = transformers.DinatConfig(**sizes, kernel_size=3, drop_path_rate=0.0, **options)
    model = disturbed(transformers.DinatForImageClassification(config))
    for name, parameter in model.named_parameters():
        if name.endswith("rpb"):
            torch.nn.init.normal_(parameter)
    return model


def dinat_definition(self, hidden_states, output_attentions=False):
    heads = self.num_attention_heads, -1
    q, k, v = (x(hidden_states).unflatten(3, heads) for x in (self.query, self.key, self.value))
    out, _ = neighborhood_reference.neighborhood(q, k, v, 3, dilation=2, position_bias=self.rpb)
    return (out.flatten(3).to(hidden_states),)


def test_dinat_runs_without_natten(device, monkeypatch):
    # The second stage's map is too low for its window, and is padded.
    model, images = dinat().to(device), torch.randn(2, 3, 40, 56).to(device)
    if not transformers.utils.is_natten_available():
        with pytest.raises(ImportError, match=r"call attn_mlir\.compat\.transformers\.patch"):
            model(images)
    ours = compat.patch(copy.deepcopy(model))
    layer = transformers.models.dinat.modeling_dinat.NeighborhoodAttention
    monkeypatch.setattr(layer, "forward", dinat_definition)
    labels = torch.arange(2, device=device)
    ops = check_training_step(model, ours, pixel_values=images, labels=labels)
    assert ops == 2 * ["neighborhood"] + 2 * ["neighborhood_backward"]


def test_a_patched_model_can_be_copied_saved_and_patched_again(device, tmp_path):
    model, images = segmenter().to(device).eval(), torch.randn(1, 3, 64, 96).to(device)
    assert compat.patch(model) is model
    model.save_pretrained(tmp_path)
    loaded = type(model).from_pretrained(tmp_path).to(device)
    expected = {"masks": loaded(images).masks_queries_logits}
    for other in copy.deepcopy(model), pickle.loads(pickle.dumps(model)), compat.patch(model):
        with Recorder() as recorder:
            assert_same({"masks": other(images).masks_queries_logits}, expected)
        assert op_names(recorder) == 2 * ["deformable"]


@pytest.mark.parametrize("build", [wide(segmenter), wide(dinat)])
def test_a_patched_model_compiles(device, build):
    model, graphs = compat.patch(build().to(device).eval()), []
    images = torch.randn(1, 3, 64, 96).to(device)
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    assert_same({"first": compiled(images)[0]}, {"first": model(images)[0]})
    assert sum(graph.code.count("torch.ops.attn_mlir.") for graph in graphs) == 2


def test_refusals(device):
    with pytest.raises(ValueError, match="got a LlamaForCausalLM with none"):
        compat.patch(small("llama"))
    with pytest.raises(TypeError, match=r"model must be a torch\.nn\.Module"):
        compat.patch("gpt2")
    model = compat.patch(dinat(attention_probs_dropout_prob=0.1)).to(device)
    images = torch.randn(1, 3, 48, 48).to(device)
    with pytest.raises(ValueError, match=r"attention_probs_dropout_prob must be 0 .* got 0\.1"):
        model.train()(images)
    with pytest.raises(ValueError, match="output_attentions must be False"):
        model.eval()(images, output_attentions=True)
