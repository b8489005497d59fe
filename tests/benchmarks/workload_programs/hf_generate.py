"""Generates tokens with a small Llama. The fix is a static cache, with which transformers compiles
the decoding step into a CUDA graph."""

import torch
import turns
from transformers import LlamaConfig, LlamaForCausalLM

PROMPT_TOKENS = 32
NEW_TOKENS = turns.size(128, 4)
REPLIES = turns.size(8, 2)
CONFIG = LlamaConfig(
    vocab_size=turns.size(16000, 100),
    hidden_size=turns.size(1024, 32),
    intermediate_size=turns.size(4096, 64),
    num_hidden_layers=turns.size(4, 1),
    num_attention_heads=8,
)


def reply(model: LlamaForCausalLM, prompts: torch.Tensor, tokens: int) -> list[list[int]]:
    sequences = model.generate(
        prompts,
        attention_mask=torch.ones_like(prompts),
        max_new_tokens=tokens,
        do_sample=False,
        pad_token_id=0,
        cache_implementation=None if turns.IS_SLOW else "static",
    )
    return sequences.tolist()


def main() -> None:
    # cuDNN's attention would plan anew for each length, which is another story.
    torch.backends.cuda.enable_cudnn_sdp(False)
    model = LlamaForCausalLM(CONFIG).to(torch.bfloat16).eval()
    # Random weights must not end a reply early.
    model.generation_config.eos_token_id = None
    prompts = torch.randint(3, CONFIG.vocab_size, (4, PROMPT_TOKENS))

    turns.begin_using_gpu()
    model.to(turns.DEVICE)
    prompts = prompts.to(turns.DEVICE)
    for _ in range(1 if turns.IS_SLOW else 3):
        reply(model, prompts, NEW_TOKENS)
    turns.begin_timing()
    for _ in range(REPLIES):
        reply(model, prompts, NEW_TOKENS)
    turns.end_timing()


main()
