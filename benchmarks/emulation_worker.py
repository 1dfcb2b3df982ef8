"""Does each job that is named on its input, and writes a byte when the GPU has finished it."""

import os
import sys
import tempfile


def main() -> None:
    replies = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what libraries print is no reply

    import peft
    import torch
    import transformers

    # Small, so that launches and not arithmetic take the time: the worst case for the library.
    shape = transformers.LlamaConfig(
        vocab_size=1024, hidden_size=512, intermediate_size=1024, num_hidden_layers=4, num_attention_heads=8
    )
    four_bits = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.float16
    )
    with tempfile.TemporaryDirectory() as folder:
        transformers.LlamaForCausalLM(shape).save_pretrained(folder)
        base = transformers.LlamaForCausalLM.from_pretrained(
            folder, quantization_config=four_bits, device_map={"": 0}, dtype=torch.float16
        )
    model = peft.get_peft_model(base, peft.LoraConfig(r=8, target_modules="all-linear"))
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad])
    tokens = torch.randint(shape.vocab_size, (8, 256), device="cuda")
    counter = torch.zeros(1, device="cuda")

    def qlora() -> None:
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    def launches() -> None:
        for _ in range(5000):
            counter.neg_()

    jobs = {"qlora": qlora, "launches": launches}
    for line in sys.stdin:
        jobs[line.strip()]()
        torch.cuda.synchronize()
        os.write(replies, b".")


if __name__ == "__main__":
    main()
