"""Generates tokens with a Llama-shaped transformers model. Its weights are random, so it needs no
download.

stallblame run -- python examples/generate.py
"""

import argparse
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

CONFIG = LlamaConfig(
    vocab_size=32000,
    hidden_size=2048,
    intermediate_size=5632,
    num_hidden_layers=16,
    num_attention_heads=16,
    num_key_value_heads=4,
)
PROMPT_TOKENS = 128


def generate(model: LlamaForCausalLM, prompts: torch.Tensor, tokens: int) -> list[list[int]]:
    sequences = model.generate(
        prompts,
        attention_mask=torch.ones_like(prompts),
        min_new_tokens=tokens,
        max_new_tokens=tokens,
        do_sample=True,
        top_p=0.9,
        pad_token_id=0,
    )
    return sequences[:, PROMPT_TOKENS:].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate tokens with random weights.")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=128)
    options = parser.parse_args()

    torch.manual_seed(0)
    with torch.device("cuda"):
        model = LlamaForCausalLM(CONFIG).to(torch.bfloat16).eval()
        prompts = torch.randint(3, CONFIG.vocab_size, (options.batch, PROMPT_TOKENS))

    generate(model, prompts, tokens=4)
    with torch.cuda.nvtx.range("generate"):
        start = time.perf_counter()
        replies = generate(model, prompts, options.tokens)
        seconds = time.perf_counter() - start
    print(f"{options.batch * options.tokens / seconds:.0f} tokens/s; first: {replies[0][:8]}")


if __name__ == "__main__":
    main()
