"""generate() with a small Llama. A step is a token.

replies  twelve short replies, and not two long ones
"""

import own_clock
import torch
from transformers import LlamaConfig, LlamaForCausalLM, StoppingCriteria, StoppingCriteriaList

REPLIES, TOKENS = (12, 16) if own_clock.wants("replies") else (2, own_clock.size(100, 3))
CONFIG = LlamaConfig(
    vocab_size=1000,
    hidden_size=own_clock.size(512, 16),
    intermediate_size=own_clock.size(2048, 16),
    num_hidden_layers=6,
    num_attention_heads=8,
)


class Timing(StoppingCriteria):
    def __call__(self, tokens: torch.Tensor, scores: torch.Tensor, **others: object) -> bool:
        own_clock.end_step()
        return False


# cuDNN's attention would plan anew for each length.
torch.backends.cuda.enable_cudnn_sdp(False)
own_clock.wait_for_turn()
model = LlamaForCausalLM(CONFIG).to(own_clock.DEVICE, torch.bfloat16).eval()
model.generation_config.eos_token_id = None
prompts = torch.randint(3, CONFIG.vocab_size, (4, 32), device=own_clock.DEVICE)
own_clock.begin()
for _ in range(REPLIES):
    model.generate(
        prompts,
        attention_mask=torch.ones_like(prompts),
        max_new_tokens=TOKENS,
        do_sample=True,
        pad_token_id=0,
        stopping_criteria=StoppingCriteriaList([Timing()]),
    ).tolist()
