"""The backend for transformers, in small models, against their own eager attention."""

import pytest
import torch

from calls import each_device
from models import (
    VOCABULARY,
    assert_same,
    check_backend,
    gradients,
    padding,
    small,
    tokens,
    transformers,
    wide,
    with_backend,
)

pytestmark = each_device

_EXPERTS = {"num_local_experts": 1, "num_experts_per_tok": 1, "experts_implementation": "eager"}
DECODERS = {
    "llama": {},
    "mistral": {"sliding_window": 9},
    "gemma2": {"sliding_window": 9, "attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 20},
    "gpt_oss": {"sliding_window": 9, **_EXPERTS},
    "llama4_text": {"attention_chunk_size": 10, "intermediate_size_mlp": 64, "moe_layers": []},
}
each_decoder = pytest.mark.parametrize(
    "kind", ["llama", "mistral", wide("gemma2"), wide("gpt_oss"), wide("llama4_text")]
)


@pytest.fixture(autouse=True)
def _registered():
    from attn_mlir.compat.transformers import register

    register()


def decoder(kind):
    return small(kind, **DECODERS[kind])


def training_step(real, **inputs):
    """What padding computes is nobody's concern."""

    def run(model):
        logits = model.train()(**inputs).logits[real.bool()].float()
        return {"logits": logits} | gradients(model, logits.logsumexp(1).mean())

    return run


def generation(ids, mask, steps=5, **options):
    """The tokens are forced, so that logits can be compared in any type."""

    def run(model):
        out = model.eval().generate(
            ids,
            attention_mask=mask,
            max_new_tokens=steps,
            prefix_allowed_tokens_fn=lambda row, so_far: [1 + (row + len(so_far)) % 50],
            output_logits=True,
            return_dict_in_generate=True,
            **{"disable_compile": True} | options,
        )
        return dict(enumerate(out.logits))

    return run


@each_decoder
@pytest.mark.parametrize("side", ["none", "left", "right", "holes"])
def test_a_decoder_takes_the_same_training_step(device, kind, side):
    mask = padding(device, side)
    step = training_step(mask, input_ids=tokens(device), attention_mask=mask)
    ops = check_backend(decoder(kind), device, step)
    if kind != "llama4_text":
        assert ops == {"varlen" if side in ("left", "right") else "dense"}


def packed(device, has_offsets):
    """A training step on three sequences in one row, and the tokens of the last."""
    collate = transformers.DataCollatorWithFlattening(return_flash_attn_kwargs=has_offsets)
    rows = [row[:length].tolist() for row, length in zip(tokens("cpu"), (24, 1, 13), strict=True)]
    batch = collate([{"input_ids": row} for row in rows])
    batch = {name: x.to(device) if torch.is_tensor(x) else x for name, x in batch.items()}
    step = training_step(batch["input_ids"], **batch, use_cache=False)
    return step, torch.tensor(rows[2:], device=device)


def test_offsets_count_where_a_models_own_mask_ignores_packing(device):
    (step, last), model = packed(device, has_offsets=True), decoder("gpt_oss").to(device)
    found = step(with_backend(model))["logits"][-13:]
    assert_same({"last": found}, {"last": model(last).logits[0]})


@pytest.mark.parametrize("kind", ["llama", "mistral", wide("gemma2"), "llama4_text"])
@pytest.mark.parametrize("has_offsets", [False, True], ids=["positions", "offsets"])
def test_packed_sequences_do_not_see_each_other(device, kind, has_offsets):
    (step, last), model = packed(device, has_offsets), decoder(kind).to(device)
    alone = model(last).logits[0]
    if kind != "llama4_text":
        assert_same({"last": step(model)["logits"][-13:]}, {"last": alone})
    assert check_backend(model, device, step) == {"varlen"}


@each_decoder
@pytest.mark.parametrize("side", ["none", "left"])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generation_has_the_same_logits(device, kind, side, cache):
    run = generation(tokens(device, 8), padding(device, side, 8), cache_implementation=cache)
    if (kind, cache) == ("llama4_text", "static"):
        try:
            run(decoder(kind).to(device))
        except TypeError as error:
            pytest.skip(f"this release of transformers fails by itself: {error}")
    ops = check_backend(decoder(kind), device, run)
    if side == "none" and kind != "gemma2":
        assert "decode" in ops


@pytest.mark.parametrize("kind", ["llama", "mistral"])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_a_prompt_in_pieces(device, kind, cache):
    options = {"cache_implementation": cache, "prefill_chunk_size": 7}
    for side in "none", "left":
        run = generation(tokens(device), padding(device, side), 2, **options)
        check_backend(decoder(kind), device, run)


@pytest.mark.parametrize("dtype", [torch.bool, torch.float32], ids=["bool", "additive"])
def test_a_mask_of_four_axes_overrides_window_and_causality(device, dtype):
    ids, visible = tokens(device), torch.rand(3, 1, 24, 24, device=device) < 0.7

    def run(model):
        mask = torch.where(visible, 0, -torch.inf).to(model.dtype)
        is_bool = dtype == torch.bool and model.config._attn_implementation != "eager"
        return training_step(ids, input_ids=ids, attention_mask=visible if is_bool else mask)(model)

    check_backend(decoder("mistral"), device, run)


@pytest.mark.parametrize("kind", ["bert", wide("modernbert")])
@pytest.mark.parametrize("side", ["none", "left", "right", "holes"])
def test_an_encoder_takes_the_same_training_step(device, kind, side):
    ids = dict.fromkeys(["cls_token_id", "sep_token_id"], 1)
    model = small(kind, "AutoModelForMaskedLM", local_attention=8, **ids)
    mask = padding(device, side)
    step = training_step(mask, input_ids=tokens(device), attention_mask=mask)
    ops = check_backend(model, device, step)
    assert ops == {"varlen" if side in ("left", "right") else "dense"}


@pytest.mark.parametrize("kind", ["bart", wide("t5")])
def test_an_encoder_with_a_decoder(device, kind):
    sizes = {"decoder_attention_heads": 4, "decoder_layers": 2, "init_std": 0.1, "d_ff": 64}
    sizes |= {"encoder_ffn_dim": 64, "decoder_ffn_dim": 64, "num_decoder_layers": 2}
    options = {"dropout": 0.0, "dropout_rate": 0.0, "forced_eos_token_id": None}
    model = small(kind, "AutoModelForSeq2SeqLM", **sizes, **options, decoder_start_token_id=1)
    ids, mask, targets = tokens(device), padding(device, "right"), tokens(device, 11)
    inputs = {"input_ids": ids, "attention_mask": mask, "decoder_input_ids": targets}
    step, generate = training_step(targets, **inputs), generation(ids, mask)
    check_backend(model, device, lambda model: step(model) | generate(model))


def test_checkpointing_repeats_dropout(device):
    model = with_backend(small("llama", attention_dropout=0.3)).to(device)
    mask = padding(device, "left")
    step = training_step(mask, input_ids=tokens(device), attention_mask=mask)
    torch.manual_seed(1)
    expected = step(model)
    assert not torch.equal(step(model)["logits"], expected["logits"])
    for reentrant in False, True:
        model.gradient_checkpointing_enable({"use_reentrant": reentrant})
        torch.manual_seed(1)
        assert_same(step(model), expected)


@pytest.mark.parametrize("inputs", ["plain", wide("padded"), wide("packed")])
def test_a_compiled_training_step(device, inputs):
    mask, positions = padding(device, "left"), torch.arange(24, device=device)[None] % 10
    given = {"padded": {"attention_mask": mask}, "packed": {"position_ids": positions}}
    step = training_step(mask, input_ids=tokens(device), use_cache=False, **given.get(inputs, {}))
    model = small("llama", num_hidden_layers=1).to(device)
    ours = with_backend(model)
    ours.compile(fullgraph=True, backend="aot_eager")
    assert_same(step(ours), step(model))


@pytest.mark.parametrize(("kind", "side"), [wide("llama", "none"), wide("mistral", "left")])
def test_generation_compiles_no_more_graphs_than_with_sdpa(device, kind, side):
    """On a GPU it is replayed as a CUDA graph."""
    compiler = {} if device == "cuda" else {"backend": "aot_eager", "mode": None}
    config = transformers.CompileConfig(fullgraph=True, **compiler)
    config._compile_all_devices = True
    inputs = tokens(device, 8), padding(device, side, 8)
    options = {"cache_implementation": "static", "disable_compile": False, "compile_config": config}
    model = small(kind, **DECODERS[kind], num_hidden_layers=1).to(device)
    counts = torch._dynamo.utils.counters["stats"]
    found = generation(*inputs, 6, **options)(with_backend(model))
    ours = counts.pop("unique_graphs")
    torch.compiler.reset()
    model.set_attn_implementation("sdpa")
    assert_same(found, generation(*inputs, 6, **options)(model))
    assert ours <= torch._dynamo.utils.counters["stats"]["unique_graphs"]


def test_what_would_change_the_result_is_refused(device):
    model, ids = with_backend(decoder("llama")).to(device), tokens(device)
    with pytest.raises(ValueError, match="output_attentions must be False"):
        model(ids, output_attentions=True)
    with pytest.raises(ValueError, match=r"head_mask must be None .* got a Tensor"):
        model(ids, head_mask=torch.ones(4))
    with pytest.raises(TypeError, match=r"dtype .* got torch\.float64"):
        model.double()(ids)

    config = transformers.BloomConfig(vocab_size=VOCABULARY)
    with pytest.raises(ValueError, match=r"uses the attention interface .* got BloomModel"):
        transformers.AutoModel.from_config(config, attn_implementation="attn_mlir")
