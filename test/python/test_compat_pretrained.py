"""Pretrained models from the Hugging Face hub, through our backend and through `sdpa`."""

import pytest
import torch

from calls import Recorder, each_device, op_names
from models import assert_same, transformers

pytestmark = each_device

PROMPTS = ["The capital of France is a city called", "One, two,"]


def download(auto, name):
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    from attn_mlir.compat.transformers import register

    try:
        hf_hub_download(name, "config.json")
    except LocalEntryNotFoundError:
        pytest.skip(f"{name} is not in the cache, and the Hugging Face hub cannot be reached")
    register()
    return auto.from_pretrained(name, attn_implementation="attn_mlir")


@pytest.fixture(scope="module")
def gpt2():
    model = download(transformers.AutoModelForCausalLM, "openai-community/gpt2")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
    tokenizer.pad_token = tokenizer.eos_token
    return model, tokenizer


@torch.no_grad()
def both_ways(model, run):
    """What `run` gives with the backend, the ops that it called, and what it gives with `sdpa`."""
    with Recorder() as ours:
        found = run()
    model.set_attn_implementation("sdpa")
    with Recorder() as theirs:
        expected = run()
    model.set_attn_implementation("attn_mlir")
    assert theirs.calls == []
    return found, op_names(ours), expected


@pytest.mark.parametrize("side", ["left", "right"])
def test_gpt2_gives_the_same_logits(device, gpt2, side):
    model, tokenizer = gpt2[0].to(device), gpt2[1]
    batch = tokenizer(PROMPTS, padding=True, padding_side=side, return_tensors="pt").to(device)
    assert not batch.attention_mask.all()
    found, ops, expected = both_ways(model, lambda: model(**batch).logits)
    assert ops == ["varlen"] * 12
    # The padding's own rows too. A softmax ignores the mean, which would hide an error.
    assert_same(*({"logits": x - x.mean(2, keepdim=True)} for x in (found, expected)))


@pytest.mark.parametrize("count", [1, 2], ids=["alone", "padded"])
def test_gpt2_generates_the_same_tokens(device, gpt2, count):
    model, tokenizer = gpt2[0].to(device), gpt2[1]
    batch = tokenizer(PROMPTS[-count:], padding=True, padding_side="left", return_tensors="pt")
    options = {"max_new_tokens": 8, "do_sample": False, "pad_token_id": tokenizer.pad_token_id}
    found, ops, expected = both_ways(model, lambda: model.generate(**batch.to(device), **options))
    assert len(ops) == 12 * 8
    assert found.tolist() == expected.tolist()
    assert "three, four" in tokenizer.decode(found[-1])


def test_vit_gives_the_same_outputs(device):
    auto = transformers.AutoModelForImageClassification
    model = download(auto, "google/vit-base-patch16-224").to(device)
    image = torch.nn.functional.interpolate(torch.randn(1, 3, 9, 9), 224, mode="bicubic").to(device)

    def run():
        out = model(image, output_hidden_states=True)
        return {"logits": out.logits, "tokens": out.hidden_states[-1]}

    found, ops, expected = both_ways(model, run)
    assert ops == ["dense"] * 12
    assert_same(found, expected)
